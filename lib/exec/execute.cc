#include "exec/execute.h"

#include <algorithm>
#include <array>
#include <deque>

#include "core/interrupt.h"
#include "core/overloaded.h"
#include "core/status.h"
#include "exec/allowance.h"
#include "exec/courier.h"
#include "exec/promises.h"
#include "plan/steps.h"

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

// An Evaluate that only passes on columns, or their fields, is not worth a trip to a worker.
class Project final : public Operator {
 public:
  static bool CanRun(const step::Evaluate& evaluate) {
    const auto computes = [](const Term& term) {
      return term.kind != Term::Kind::kInput &&
             (term.kind != Term::Kind::kScalar || !term.name.starts_with('.'));
    };
    return !evaluate.filter && !evaluate.horizon && evaluate.probes.empty() &&
           std::ranges::none_of(TermsOf(evaluate),
                                [&](const TermPtr& term) { return Contains(term, computes); });
  }

  Project(const step::Evaluate& step, OperatorPtr input, QueryContext& context)
      : step_(step), input_(std::move(input)), context_(context) {}

  NextBatch Next() override {
    RETURN_IF_ERROR(context_.Poll());
    ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
    if (!batch || batch->size == 0) return batch;
    Batch out{batch->size};
    for (const TermPtr& output : step_.outputs)
      out.columns.push_back(output ? ValuesOf(*output, *batch) : Column());
    return out;
  }

  std::optional<Window> horizon() const override { return input_->horizon(); }

 private:
  static Column ValuesOf(const Term& term, const Batch& batch) {
    if (term.kind == Term::Kind::kInput) return batch.columns[term.slot];
    Faults none;
    return term.kernel(std::array{ValuesOf(*term.args[0], batch)}, batch.size, none);
  }

  const step::Evaluate& step_;
  OperatorPtr input_;
  QueryContext& context_;
};

OperatorPtr Build(const Plan& plan, QueryContext& context);

OperatorPtr BuildStep(const Plan& plan, QueryContext& context) {
  const auto input = [&] { return Build(plan.inputs[0], context); };
  return std::visit(
      Overloaded{
          [&](const step::Values& values) -> OperatorPtr {
            return std::make_unique<Values>(values);
          },
          [](const step::Scan&) { return OperatorPtr(); },  // It is made with the step above.
          [&](const step::Read& read) { return MakeRead(read, context); },
          [&](const step::Join& join) { return MakeJoin(join, input(), context); },
          [&](const step::Evaluate& evaluate) -> OperatorPtr {
            if (const auto* scan = std::get_if<step::Scan>(&plan.inputs[0].step))
              return MakeScan(*scan, evaluate, context);
            if (Project::CanRun(evaluate))
              return std::make_unique<Project>(evaluate, input(), context);
            return MakeEvaluate(evaluate, input(), Feed::kStep, context);
          },
          [&](const step::Aggregate& aggregate) { return MakeAggregate(aggregate, input()); },
          [&](const step::Estimate& estimate) { return MakeEstimate(estimate, plan, context); },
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

// Gives a step a tally of its own.
class Profiled final : public Operator {
 public:
  Profiled(const Plan& plan, const QueryContext& context) : context_(context) {
    context_.tally = (*context.profile)[&plan] = std::make_shared<Tally>(context.whole_tally);
    step_ = BuildStep(plan, context_);
  }

  NextBatch Next() override {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, step_->Next());
    if (batch)
      context_.tally->Account(
          [&](Tally::Work& work) { work.rows += static_cast<std::int64_t>(batch->size); });
    return batch;
  }

  std::optional<Window> horizon() const override { return step_->horizon(); }

 private:
  QueryContext context_;
  OperatorPtr step_;
};

OperatorPtr Build(const Plan& plan, QueryContext& context) {
  return context.profile ? std::make_unique<Profiled>(plan, context) : BuildStep(plan, context);
}

absl::Status Hold(const Side& side, const QueryPlan& plan, QueryContext& context) {
  std::vector<Batch> batches;
  RETURN_IF_ERROR(Drain(side.rows, context, [&](Batch batch) {
    batches.push_back(std::move(batch));
    return absl::OkStatus();
  }));
  const Batch rows = batches.empty() ? Batch::Of(side.rows.columns, {})
                                     : Batch::Concatenate(std::exchange(batches, {}));
  for (const std::size_t lookup : side.lookups) {
    context.tables->by_lookup[lookup] = std::make_unique<JoinTable>(plan.lookups[lookup], rows);
    RETURN_IF_ERROR(context.Poll());
  }
  return absl::OkStatus();
}

// A query that computed nothing does not answer for results that another could not write.
absl::Status CommitResults(QueryContext& context) {
  absl::Status status = context.store.results.Commit();
  *context.since_commit = {};
  return context.whole_tally->stats().calls.empty() ? absl::OkStatus() : status;
}

}  // namespace

absl::Status QueryContext::Poll() {
  RETURN_IF_ERROR(monitor.Poll());
  if (watch) RETURN_IF_ERROR(watch());
  if (since_commit->seconds() < kCommitSeconds) return absl::OkStatus();
  if (courier) courier->workforce().Recount();
  return CommitResults(*this);
}

std::size_t QueryContext::cores() const {
  return courier ? courier->workforce().cores() : pool.size();
}

absl::Status Drain(const Plan& plan, QueryContext& context, Sink sink) {
  const OperatorPtr root = Build(plan, context);
  std::vector<Batch> small;  // Cold results come a few rows at a time.
  for (std::size_t rows = 0;;) {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, root->Next());
    const bool at_end = !batch;
    if (batch && batch->size > 0) {
      rows += batch->size;
      small.push_back(*std::move(batch));
    }
    if (rows >= (at_end ? 1 : kBatchRows / 8)) {
      const Batch all = Batch::Concatenate(std::exchange(small, {}));
      for (std::size_t begin = 0; begin < rows; begin += 2 * kBatchRows) {
        RETURN_IF_ERROR(sink(all.Slice(begin, std::min(rows, begin + 2 * kBatchRows))));
        RETURN_IF_ERROR(context.Poll());
      }
      rows = 0;
    }
    if (at_end) return absl::OkStatus();
  }
}

absl::Status Execute(const QueryPlan& plan, QueryContext& context, Sink sink) {
  if (plan.budget) context.allowance = std::make_shared<Allowance>(*plan.budget);
  return Executing(context, [&] {
    RETURN_IF_ERROR(HoldSides(plan, context));
    return Drain(plan.root, context, sink);
  });
}

absl::Status HoldSides(const QueryPlan& plan, QueryContext& context) {
  context.tables = std::make_shared<JoinTables>();
  context.tables->by_lookup.resize(plan.lookups.size());
  for (const std::size_t side : plan.order) RETURN_IF_ERROR(Hold(plan.sides[side], plan, context));
  return absl::OkStatus();
}

absl::Status Executing(QueryContext& context, absl::FunctionRef<absl::Status()> body) {
  absl::Status status = Catching(kQueryError, [&] {
    // A dry run also stops at its deadline, which only the context knows.
    const InterruptScope scope(
        [&] { return context.rehearsal ? context.Poll() : context.monitor.Poll(); });
    return body();
  });
  context.tables->abandoned = true;
  if (context.allowance && context.allowance->has_skipped() && !context.tally->promise())
    context.tally->Promise(PartialPromise());
  context.allowance = nullptr;
  status.Update(CommitResults(context));
  // They only guide later plans.
  context.store.statistics.Commit().IgnoreError();
  return status;
}

}  // namespace viva
