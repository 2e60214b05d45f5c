#include "vector/exact_index.h"

#include <faiss/IndexFlat.h>

#include <algorithm>
#include <limits>

#include "core/interrupt.h"
#include "core/one_thread.h"

namespace viva {

ExactIndex::ExactIndex(std::size_t dimensions, std::span<const float> vectors)
    : index_(std::make_shared<faiss::IndexFlatIP>(dimensions)) {
  index_->add(static_cast<faiss::idx_t>(vectors.size() / dimensions), vectors.data());
}

std::size_t ExactIndex::dimensions() const { return index_->d; }

std::vector<ExactIndex::Match> ExactIndex::Nearest(std::span<const float> queries,
                                                   std::size_t each) const {
  const std::size_t count = queries.size() / dimensions() * each;
  std::vector<Match> matches(count, {0, -std::numeric_limits<float>::infinity()});
  if (count == 0 || index_->ntotal == 0) return matches;

  std::vector<float> similarities(count);
  std::vector<faiss::idx_t> places(count);
  const OneThread one_thread;
  constexpr std::size_t kProductsAtOnce = std::size_t{1} << 30;
  const std::size_t block = 1 + kProductsAtOnce / (index_->ntotal * dimensions());
  for (std::size_t begin = 0; begin < count / each; begin += block) {
    CheckInterrupt();
    index_->search(static_cast<faiss::idx_t>(std::min(block, count / each - begin)),
                   &queries[begin * dimensions()], static_cast<faiss::idx_t>(each),
                   &similarities[begin * each], &places[begin * each]);
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (places[i] >= 0) matches[i] = {static_cast<std::size_t>(places[i]), similarities[i]};
  }
  return matches;
}

}  // namespace viva
