#include "exec/operators/accumulators.h"

#include "core/status.h"

namespace viva {

Accumulators::Accumulators(const ExprList& aggregates) : aggregates_(aggregates) {
  for (const ExprPtr& aggregate : aggregates) accumulators_.push_back(aggregate->accumulator());
}

void Accumulators::Add(const Batch& input, const Rows& groups, std::size_t group_count) {
  for (std::size_t i = 0; i < aggregates_.size(); ++i) {
    std::vector<Column> args;
    for (const ExprPtr& arg : aggregates_[i]->args) args.push_back(input.columns[arg->slot]);
    accumulators_[i]->Add(args, groups, group_count);
  }
}

absl::StatusOr<Batch> Accumulators::Emit(Batch keys) {
  for (const std::unique_ptr<Accumulator>& accumulator : accumulators_) {
    ASSIGN_OR_RETURN(keys.columns.emplace_back(), accumulator->Emit(keys.size));
  }
  return keys;
}

Batch TakeKeys(const Batch& batch, std::size_t count, const Rows& rows) {
  return Batch{batch.size, {batch.columns.data(), batch.columns.data() + count}}.Take(rows);
}

}  // namespace viva
