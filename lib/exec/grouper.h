#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/batch.h"
#include "core/term.h"

namespace viva {

// Numbers the distinct values of some key columns, from 0, in the order that they first come.
class Grouper {
 public:
  // Gives each row's group. `firsts` gets the rows that begin a new one.
  Rows Assign(std::span<const Column> keys, std::size_t size, Rows& firsts);

  std::size_t size() const { return group_of_.size(); }

 private:
  absl::flat_hash_map<std::string, std::uint32_t> group_of_;
};

// The aggregates of one step, side by side.
class Accumulators {
 public:
  // The aggregates' arguments must be inputs.
  explicit Accumulators(const Terms& aggregates);

  void Add(const Batch& input, const Rows& groups, std::size_t group_count);
  // Appends a column for each aggregate, with the first `keys.size` groups, which are forgotten.
  absl::StatusOr<Batch> Emit(Batch keys);

 private:
  const Terms& aggregates_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;
};

// Some rows of the batch's first `count` columns.
Batch TakeKeys(const Batch& batch, std::size_t count, const Rows& rows);

}  // namespace viva
