#include "exec/plan_cost.h"

#include <algorithm>
#include <set>

#include "core/status.h"
#include "exec/execute.h"
#include "plan/steps.h"

namespace viva {
namespace {

// Joins and sorts are rehearsed in full, and some take long.
constexpr double kLongestRehearsal = 5;
// What a step takes with no call, going by the benchmark of warm queries.
constexpr double kSecondsAStep = 2e-4;
constexpr double kSecondsARow = 2e-8;

// Turns the tallies of a run into costs.
class Accountant {
 public:
  // The tallies are those of `context`, and the machines those of `real`.
  Accountant(const QueryContext& context, const QueryContext& real)
      : context_(context),
        threads_(static_cast<double>(real.cores())),
        on_cluster_(real.courier != nullptr) {}

  PlanCost Of(const QueryPlan& plan) && {
    for (const std::size_t side : plan.order) Add(plan.sides[side].rows);
    Add(plan.root);
    return std::move(cost_);
  }

 private:
  // Returns how many rows each one that it gave stands for.
  double Add(const Plan& plan) {
    double scale = 1;
    for (const Plan& input : plan.inputs) scale = std::max(scale, Add(input));
    const auto found = context_.profile->find(&plan);
    if (found == context_.profile->end()) return scale;
    const Stats stats = found->second->stats();
    const Tally::Work work = found->second->work();
    scale = std::max(scale, work.scale);
    if (!plan.inputs.empty() && std::holds_alternative<step::Scan>(plan.inputs[0].step)) {
      cost_.steps[plan.inputs.data()].rows = scale * static_cast<double>(work.rows_scanned);
    }

    PlanCost::Step& step = cost_.steps[&plan];
    step.proxies = work.proxies;
    step.decoding = {scale * static_cast<double>(stats.frames_decoded), 0,
                     scale * work.decoding_seconds};
    for (const auto& [name, rows] : stats.cached)
      step.functions[name].cached = scale * static_cast<double>(rows);
    double all = step.decoding.seconds;
    double unshared = 0;  // What more threads would not hasten.
    double loading = 0;
    for (const auto& [name, calls] : stats.calls) {
      const Tally::Time& time = work.functions.at(name);
      PlanCost::Work& function = step.functions[name];
      function.count = scale * static_cast<double>(calls);
      function.seconds = scale * time.seconds;
      if (const std::optional<Service>& service = time.service) {
        function.dollars = function.count * service->dollars;
        unshared =
            std::max({unshared, function.seconds / service->concurrency,
                      service->calls_per_second ? function.count / *service->calls_per_second : 0});
      } else {
        all += function.seconds;
      }
      step.dollars += function.dollars;
      unshared =
          std::max(unshared, time.takes_turns && !on_cluster_ ? function.seconds
                                                              : function.seconds / function.count);
      if (!context_.rehearsal) continue;
      const Rehearsal::Role& role = context_.rehearsal->roles().at(name);
      function.measured = role.measured;
      if (loaded_.insert(name).second) loading += role.seconds_to_load;
    }
    const double rows_read = scale * static_cast<double>(std::max(work.rows, work.rows_scanned));
    step.seconds =
        std::max(all / threads_, unshared) + loading + kSecondsAStep + kSecondsARow * rows_read;
    cost_.seconds += step.seconds;

    if (std::holds_alternative<step::Aggregate>(plan.step) ||
        std::holds_alternative<step::Estimate>(plan.step) ||
        std::holds_alternative<step::Limit>(plan.step))
      scale = 1;
    step.rows = scale * static_cast<double>(work.rows);
    return scale;
  }

  const QueryContext& context_;
  double threads_;
  bool on_cluster_;  // Each worker has its own copy of a function.
  PlanCost cost_;
  std::set<std::string> loaded_;
};

}  // namespace

PlanCost::Work PlanCost::Calls() const {
  Work all;
  for (const auto& [plan, step] : steps) {
    for (const auto& [name, work] : step.functions) {
      all = {all.count + work.count, all.cached + work.cached, all.seconds + work.seconds,
             all.measured && work.measured, all.dollars + work.dollars};
    }
  }
  return all;
}

absl::StatusOr<PlanCost> Forecast(const QueryPlan& plan, QueryContext& context,
                                  Rehearsal::Options options) {
  // With one thread of its own it neither waits for a running query nor varies from time to time.
  Store scratch(context.store.file, context.store.side_files, ResultCache::Mode::kScratch);
  ThreadPool pool(1);
  const RunOptions unseen;
  Monitor monitor(unseen, {});
  QueryContext rehearsed{context.catalog, scratch,         pool,
                         monitor,         context.archive, context.measurements};
  rehearsed.rehearsal = std::make_shared<Rehearsal>(options);
  rehearsed.is_explained = context.is_explained;
  rehearsed.profile = std::make_shared<Profile>();
  rehearsed.watch = [&context, watch = Stopwatch()] {
    return watch.seconds() > kLongestRehearsal ? Stopped() : context.monitor.Poll();
  };
  const absl::Status status =
      Execute(plan, rehearsed, [](const Batch&) { return absl::OkStatus(); });
  RETURN_IF_ERROR(context.monitor.Poll());
  PlanCost cost = Accountant(rehearsed, context).Of(plan);
  cost.is_partial = !status.ok();
  if (const auto most = plan.budget.value_or(Budget()).seconds)
    cost.seconds = std::min(cost.seconds, *most);
  return cost;
}

PlanCost ActualCost(const QueryPlan& plan, const QueryContext& context) {
  return Accountant(context, context).Of(plan);
}

double MostSeconds(const QueryPlan& plan, const Measurements& measurements) {
  double rows = 0;
  double per_row = 0;
  std::vector<const Video*> videos;
  bool decodes = false;
  ForEachStep(plan, [&](const Plan& part) {
    if (const auto* scan = std::get_if<step::Scan>(&part.step)) {
      for (const Video& video : scan->table->videos) videos.push_back(&video);
    } else if (const auto* read = std::get_if<step::Read>(&part.step)) {
      for (const RowChunk& chunk : read->table->chunks) rows += static_cast<double>(chunk.size);
    } else if (const auto* evaluate = std::get_if<step::Evaluate>(&part.step)) {
      for (const TermPtr& call : AllCallsIn(*evaluate)) {
        per_row += measurements.SecondsPerCall(*call->function).value_or(0);
        decodes |= call->reads_pixels();
      }
    }
  });
  double pixels = 0;
  for (const Video* video : videos) {
    rows += static_cast<double>(video->segment.frames);
    pixels +=
        static_cast<double>(video->segment.frames) * video->segment.width * video->segment.height;
  }
  constexpr double kMostSecondsAPixel = 1e-8;
  return rows * per_row + (decodes ? pixels * kMostSecondsAPixel : 0);
}

}  // namespace viva
