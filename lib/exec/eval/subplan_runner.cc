#include "exec/eval/subplan_runner.h"

#include <algorithm>
#include <utility>

#include "core/column_builder.h"
#include "core/status.h"

namespace viva {

SubplanRunner::SubplanRunner(const node::Evaluate& subplan, QueryContext& context)
    : type_(subplan.outputs[0]->type),
      evaluate_(MakeEvaluate(subplan, MakeOperator([this] { return NextUnread(); }), Feed::kSubplan,
                             context)) {}

// The input never ends: when it has no rows, an empty batch says that more may come.
Batch SubplanRunner::NextUnread() {
  if (unread_.empty()) return {};
  Batch first = std::move(unread_.front());
  unread_.pop_front();
  return first;
}

absl::StatusOr<Column> SubplanRunner::Run(const Batch& rows) {
  for (std::size_t begin = 0; begin < rows.size; begin += 2 * kBatchRows)
    unread_.push_back(rows.Slice(begin, std::min(rows.size, begin + 2 * kBatchRows)));
  ColumnBuilder answers(type_);
  while (answers.size() < rows.size) {
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, evaluate_->Next());
    if (batch && batch->size > 0) answers.Append(batch->columns[0]);
  }
  return std::move(answers).Finish();
}

}  // namespace viva
