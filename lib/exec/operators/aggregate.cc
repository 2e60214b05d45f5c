#include "core/status.h"
#include "exec/operator.h"
#include "exec/operators/accumulators.h"
#include "exec/operators/grouper.h"

namespace viva {

OperatorPtr MakeAggregate(const node::Aggregate& aggregate, OperatorPtr input) {
  return MakeOperator([&aggregate, input = std::move(input)]() mutable -> NextBatch {
    if (!input) return std::nullopt;
    Grouper grouper;
    Accumulators accumulators(aggregate.aggregates);
    std::vector<Batch> keys;
    RETURN_IF_ERROR(Consume(input, [&](const Batch& batch) {
      Rows firsts;
      const Rows groups =
          grouper.Assign(std::span(batch.columns).first(aggregate.keys), batch.size, firsts);
      if (!firsts.empty()) keys.push_back(TakeKeys(batch, aggregate.keys, firsts));
      accumulators.Add(batch, groups, grouper.size());
    }));
    // Without GROUP BY there is one group, even of no rows.
    if (aggregate.keys > 0 && keys.empty()) return std::nullopt;
    return accumulators.Emit(aggregate.keys == 0 ? Batch{.size = 1} : Batch::Concatenate(keys));
  });
}

OperatorPtr MakeDistinct(const node::Distinct& distinct, OperatorPtr input) {
  return MakeOperator(
      [&distinct, input = std::move(input), seen = Grouper()]() mutable -> NextBatch {
        ASSIGN_OR_RETURN(std::optional<Batch> batch, input->Next());
        if (!batch || batch->size == 0) return batch;
        Rows firsts;
        seen.Assign(std::span(batch->columns).first(distinct.keys), batch->size, firsts);
        return batch->Take(firsts);
      });
}

}  // namespace viva
