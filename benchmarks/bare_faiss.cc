// Faiss with nothing around it, for vector_index.py to load.

#include <faiss/Index.h>
#include <faiss/impl/io.h>
#include <faiss/index_io.h>

#include <vector>

extern "C" {

// Its index begins `offset` bytes into the file.
faiss::Index* OpenIndex(const char* path, long offset) {
  faiss::FileIOReader reader(path);
  return std::fseek(reader.f, offset, SEEK_SET) == 0 ? faiss::read_index(&reader) : nullptr;
}

void Search(const faiss::Index* index, const float* query, int count, faiss::idx_t* ids) {
  std::vector<float> scores(count);
  index->search(1, query, count, scores.data(), ids);
}
}
