#include "vector/clusters.h"

#include <faiss/impl/AuxIndexStructures.h>
#include <faiss/utils/distances.h>

#include <algorithm>
#include <numeric>

#include "core/one_thread.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::size_t kTile = 1024;
constexpr double kRounding = 2e-6;  // So that equal vectors reach a cosine of 1.

// Disjoint sets, each led by its first member.
class UnionFind {
 public:
  explicit UnionFind(std::size_t size) : parents_(size) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::size_t Root(std::size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void Join(std::size_t a, std::size_t b) {
    const auto [first, second] = std::minmax({Root(a), Root(b)});
    parents_[second] = first;
  }

 private:
  std::vector<std::size_t> parents_;
};

}  // namespace

absl::StatusOr<std::vector<std::int64_t>> Cluster(std::span<const float> vectors,
                                                  std::size_t dimensions, double least,
                                                  absl::FunctionRef<absl::Status()> poll) {
  if (vectors.empty()) return std::vector<std::int64_t>();
  const OneThread one_thread;
  const std::size_t size = vectors.size() / dimensions;

  UnionFind groups(size);
  for (std::size_t rows = 0; rows < size; rows += kTile) {
    for (std::size_t others = rows; others < size; others += kTile) {
      RETURN_IF_ERROR(poll());
      faiss::RangeSearchResult near(std::min(kTile, size - rows));
      faiss::range_search_inner_product(&vectors[rows * dimensions], &vectors[others * dimensions],
                                        dimensions, near.nq, std::min(kTile, size - others),
                                        static_cast<float>(least - kRounding), &near);
      for (std::size_t i = 0; i < near.nq; ++i) {
        for (std::size_t pair = near.lims[i]; pair < near.lims[i + 1]; ++pair)
          groups.Join(rows + i, others + near.labels[pair]);
      }
    }
  }
  std::vector<std::int64_t> numbers(size);
  std::int64_t count = 0;
  for (std::size_t i = 0; i < size; ++i)
    numbers[i] = groups.Root(i) == i ? ++count : numbers[groups.Root(i)];
  return numbers;
}

}  // namespace viva
