#include "exec/execute.h"

#include <algorithm>
#include <deque>

#include "core/overloaded.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr double kCommitSeconds = 1;

class Values final : public Operator {
 public:
  explicit Values(const step::Values& values) : rows_(values.rows) {}

  NextBatch Next() override { return std::exchange(rows_, std::nullopt); }

 private:
  std::optional<Batch> rows_;
};

class Union final : public Operator {
 public:
  explicit Union(std::deque<OperatorPtr> inputs) : inputs_(std::move(inputs)) {}

  NextBatch Next() override {
    for (; !inputs_.empty(); inputs_.pop_front()) {
      if (NextBatch batch = inputs_.front()->Next(); !batch.ok() || *batch) return batch;
    }
    return std::nullopt;
  }

 private:
  std::deque<OperatorPtr> inputs_;
};

bool ReadsPixels(const step::Evaluate& evaluate) {
  const auto reads = [](const TermPtr& term) {
    return term && Contains(term, &Term::reads_pixels);
  };
  return reads(evaluate.filter) || std::ranges::any_of(evaluate.outputs, reads);
}

OperatorPtr Build(const Plan& plan, QueryContext& context, bool whole_gops = false) {
  const auto input = [&] { return Build(plan.inputs[0], context); };
  return std::visit(
      Overloaded{
          [&](const step::Values& values) -> OperatorPtr {
            return std::make_unique<Values>(values);
          },
          [&](const step::Scan& scan) { return MakeScan(scan, whole_gops, context); },
          [&](const step::Evaluate& evaluate) {
            const bool scanned = std::holds_alternative<step::Scan>(plan.inputs[0].step);
            return MakeEvaluate(evaluate, Build(plan.inputs[0], context, ReadsPixels(evaluate)),
                                scanned, context);
          },
          [&](const step::Aggregate& aggregate) { return MakeAggregate(aggregate, input()); },
          [&](const step::MergeWindows& merge) { return MakeMergeWindows(merge, input()); },
          [&](const step::Distinct& distinct) { return MakeDistinct(distinct, input()); },
          [&](const step::Sort& sort) { return MakeSort(sort, input()); },
          [&](const step::Over& over) { return MakeOver(over, input(), context); },
          [&](const step::Unnest& unnest) { return MakeUnnest(unnest, input()); },
          [&](const step::Union&) -> OperatorPtr {
            std::deque<OperatorPtr> inputs;
            for (const Plan& part : plan.inputs) inputs.push_back(Build(part, context));
            return std::make_unique<Union>(std::move(inputs));
          },
          [&](const step::Limit& limit) { return MakeLimit(limit, input()); },
      },
      plan.step);
}

absl::StatusOr<std::vector<Batch>> Collect(const Plan& plan, QueryContext& context) {
  const OperatorPtr root = Build(plan, context);
  std::vector<Batch> batches;
  std::vector<Batch> small;  // Cold results come a few rows at a time.
  for (std::size_t rows = 0;;) {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, root->Next());
    const bool at_end = !batch;
    if (batch && batch->size > 0) {
      rows += batch->size;
      small.push_back(*std::move(batch));
    }
    if (rows >= (at_end ? 1 : kBatchRows / 8)) {
      batches.push_back(Batch::Concatenate(std::exchange(small, {})));
      rows = 0;
    }
    if (at_end) return batches;
  }
}

// A query that computed nothing does not answer for results that another could not write.
absl::Status CommitResults(QueryContext& context) {
  absl::Status status = context.store.results.Commit();
  context.since_commit = {};
  return context.tally->stats().calls.empty() ? absl::OkStatus() : status;
}

}  // namespace

absl::Status QueryContext::Poll() {
  RETURN_IF_ERROR(monitor.Poll());
  return since_commit.seconds() < kCommitSeconds ? absl::OkStatus() : CommitResults(*this);
}

absl::StatusOr<std::vector<Batch>> Execute(const Plan& plan, QueryContext& context) {
  auto batches = Catching(kQueryError, [&] { return Collect(plan, context); });
  const absl::Status committed = CommitResults(context);
  RETURN_IF_ERROR(batches.status());
  RETURN_IF_ERROR(committed);
  return batches;
}

}  // namespace viva
