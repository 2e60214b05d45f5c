#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace faiss {
struct Index;
}

namespace viva {

// Finds the nearest of some vectors by inner product, which for unit vectors is their cosine. It
// compares with all of them, on the calling thread alone. Immutable, and thread-safe.
class ExactIndex {
 public:
  struct Match {
    std::size_t place = 0;
    float similarity = 0;  // Minus infinity if nothing can be compared with the query.
  };

  // Here and below, vectors lie end to end.
  ExactIndex(std::size_t dimensions, std::span<const float> vectors);

  std::size_t dimensions() const;
  // So many matches for each query in turn, best first.
  std::vector<Match> Nearest(std::span<const float> queries, std::size_t each = 1) const;

 private:
  std::shared_ptr<faiss::Index> index_;
};

}  // namespace viva
