#include <algorithm>
#include <map>
#include <set>

#include "core/status.h"
#include "exec/operator.h"
#include "exec/operators/ordering.h"

namespace viva {
namespace {

// Sorts only as many rows as are wanted, unless spacing may skip some.
Rows SortOrder(const node::Sort& sort, const Batch& batch) {
  return SortedRows(batch, sort.keys, sort.spacing ? batch.size : sort.wanted.value_or(batch.size));
}

// Keeps each row of `order` that starts at least `gap` seconds from all rows kept before it.
Rows SpacedRows(const node::Sort& sort, const Batch& batch, const Rows& order, double gap) {
  const Column& windows = batch.columns[sort.spacing->window_slot];
  std::map<std::string_view, std::set<double>> starts;
  Rows kept;
  for (const std::uint32_t row : order) {
    if (kept.size() == sort.wanted) break;
    const double start = windows.child(1).data().doubles[row];
    std::set<double>& taken = starts[windows.child(0).Text(row)];
    const auto near = taken.upper_bound(start - gap + kTimeSlack);
    if (near != taken.end() && *near < start + gap - kTimeSlack) continue;
    taken.insert(start);
    kept.push_back(row);
  }
  return kept;
}

// Drops rows that cannot be among those wanted, whatever comes later. That keeps memory flat.
Batch KeepTopRows(const node::Sort& sort, const Batch& batch) {
  Rows order = SortOrder(sort, batch);
  if (sort.spacing) {
    // A row can displace only one of any rows that lie twice the gap apart. So once enough of
    // those are in hand, nothing that sorts after them will be reached.
    const Rows sure = SpacedRows(sort, batch, order, 2 * sort.spacing->gap);
    if (!sure.empty() && sure.size() == sort.wanted)
      order.erase(std::ranges::find(order, sure.back()) + 1, order.end());
  }
  return batch.Take(order);
}

}  // namespace

OperatorPtr MakeSort(const node::Sort& sort, OperatorPtr input) {
  return MakeOperator([&sort, input = std::move(input)]() mutable -> NextBatch {
    if (!input) return std::nullopt;
    std::vector<Batch> held;
    std::size_t rows = 0;
    std::size_t prune_at = kBatchRows;
    RETURN_IF_ERROR(Consume(input, [&](Batch batch) {
      rows += held.emplace_back(std::move(batch)).size;
      if (!sort.wanted || rows < prune_at) return;
      held = {KeepTopRows(sort, Batch::Concatenate(held))};
      rows = held[0].size;
      prune_at = 2 * rows + kBatchRows;
    }));
    if (held.empty()) return std::nullopt;
    const Batch all = Batch::Concatenate(held);
    const Rows order = SortOrder(sort, all);
    return all.Take(sort.spacing ? SpacedRows(sort, all, order, sort.spacing->gap) : order);
  });
}

}  // namespace viva
