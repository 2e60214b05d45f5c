#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace faiss {
struct IndexIVFFlat;
}

namespace viva {

// Finds the vectors with the greatest cosine to a query, without comparing all: they lie in lists,
// each around a centre, and only the nearest lists are searched. A small index is a single list.
//
// It works on the calling thread alone. Searches may run side by side, but not beside a change.
// Faiss reports a failure by throwing.
class VectorIndex {
 public:
  // The vectors that a search may give.
  struct Filter {
    std::function<bool(std::int64_t id)> allows;  // Null for all.
    double share = 1;                             // Roughly, of all.
  };

  explicit VectorIndex(std::size_t dimensions);

  std::size_t dimensions() const;
  std::size_t size() const;

  // Unit vectors, end to end.
  void Add(std::span<const std::int64_t> ids, std::span<const float> vectors);
  // Deals the vectors into new lists, if there are now too many for the old. `poll` is called every
  // second or so; if it fails, the index stays as it was.
  absl::Status Reorganize(absl::FunctionRef<absl::Status()> poll);

  // The ids of the nearest vectors, best first: `count` of them, unless the filter allows fewer.
  std::vector<std::int64_t> Search(std::span<const float> query, std::size_t count,
                                   const Filter& filter) const;

  // Faiss's own format.
  void Pack(std::string& out) const;
  // The bytes must be those of Pack, since Faiss trusts them.
  static VectorIndex Unpack(std::string_view bytes);

 private:
  explicit VectorIndex(std::shared_ptr<faiss::IndexIVFFlat> index) : index_(std::move(index)) {}

  std::shared_ptr<faiss::IndexIVFFlat> index_;
};

}  // namespace viva
