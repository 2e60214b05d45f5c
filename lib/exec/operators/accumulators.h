#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/batch.h"
#include "core/bound_expr.h"

namespace viva {

// The accumulators of all aggregates of one plan node.
class Accumulators {
 public:
  // The aggregates' arguments must be inputs.
  explicit Accumulators(const ExprList& aggregates);

  void Add(const Batch& input, const Rows& groups, std::size_t group_count);
  // Appends a column for each aggregate, with the first `keys.size` groups, which are forgotten.
  absl::StatusOr<Batch> Emit(Batch keys);

 private:
  const ExprList& aggregates_;
  std::vector<std::unique_ptr<Accumulator>> accumulators_;
};

// Some rows of the batch's first `count` columns.
Batch TakeKeys(const Batch& batch, std::size_t count, const Rows& rows);

}  // namespace viva
