#include <algorithm>
#include <map>
#include <set>

#include "core/status.h"
#include "exec/operator.h"
#include "exec/ordering.h"

namespace viva {
namespace {

class Sort final : public Operator {
 public:
  Sort(const step::Sort& step, OperatorPtr input) : step_(step), input_(std::move(input)) {}

  NextBatch Next() override {
    if (!input_) return std::nullopt;
    std::vector<Batch> held;
    std::size_t rows = 0;
    std::size_t prune_at = kBatchRows;
    while (true) {
      ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
      if (!batch) break;
      if (batch->size == 0) continue;
      rows += batch->size;
      held.push_back(*std::move(batch));
      if (step_.wanted && rows >= prune_at) {
        held = {Prune(Batch::Concatenate(held))};
        rows = held[0].size;
        prune_at = 2 * rows + kBatchRows;
      }
    }
    input_.reset();
    if (held.empty()) return std::nullopt;
    const Batch all = Batch::Concatenate(held);
    const Rows order = Order(all);
    return all.Take(step_.spacing ? Space(all, order, step_.spacing->gap) : order);
  }

 private:
  // Only as many as are wanted, unless rows may be passed over.
  Rows Order(const Batch& batch) const {
    return SortedRows(batch, step_.keys,
                      step_.spacing ? batch.size : step_.wanted.value_or(batch.size));
  }

  Rows Space(const Batch& batch, const Rows& order, double gap) const {
    const Column& windows =
        batch.columns[step_.spacing.value_or(step::Sort::Spacing()).window_slot];
    std::map<std::string_view, std::set<double>> starts;
    Rows kept;
    for (const std::uint32_t row : order) {
      if (kept.size() == step_.wanted) break;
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
  Batch Prune(const Batch& batch) const {
    Rows order = Order(batch);
    if (step_.spacing) {
      // A row can displace only one of any rows that lie twice the gap apart. So once enough of
      // those are in hand, nothing that sorts after them will be reached.
      const Rows sure = Space(batch, order, 2 * step_.spacing->gap);
      if (!sure.empty() && sure.size() == step_.wanted)
        order.erase(std::ranges::find(order, sure.back()) + 1, order.end());
    }
    return batch.Take(order);
  }

  const step::Sort& step_;
  OperatorPtr input_;
};

}  // namespace

OperatorPtr MakeSort(const step::Sort& sort, OperatorPtr input) {
  return std::make_unique<Sort>(sort, std::move(input));
}

}  // namespace viva
