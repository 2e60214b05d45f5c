#include "exec/asker.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/column_builder.h"
#include "core/status.h"

namespace viva {
namespace {

// It never ends: with nothing to give, it says that work goes on.
class Queue final : public Operator {
 public:
  explicit Queue(std::deque<Batch>& batches) : batches_(batches) {}

  NextBatch Next() override {
    if (batches_.empty()) return Batch();
    Batch first = std::move(batches_.front());
    batches_.pop_front();
    return first;
  }

 private:
  std::deque<Batch>& batches_;
};

}  // namespace

Asker::Asker(const step::Evaluate& question, QueryContext& context)
    : type_(question.outputs[0]->type),
      evaluate_(
          MakeEvaluate(question, std::make_unique<Queue>(unread_), Feed::kQuestion, context)) {}

absl::StatusOr<Column> Asker::Ask(const Batch& rows) {
  for (std::size_t begin = 0; begin < rows.size; begin += 2 * kBatchRows) {
    unread_.push_back(rows.Slice(begin, std::min(rows.size, begin + 2 * kBatchRows)));
  }
  ColumnBuilder answers(type_);
  while (answers.size() < rows.size) {
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, evaluate_->Next());
    if (batch && batch->size > 0) answers.Append(batch->columns[0]);
  }
  return std::move(answers).Finish();
}

absl::StatusOr<Column> Asker::Ask(std::vector<std::int64_t> frames) {
  return Ask(FrameRows::BatchOf(std::move(frames)));
}

}  // namespace viva
