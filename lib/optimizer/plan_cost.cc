#include "optimizer/plan_cost.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_format.h"
#include "core/interrupt.h"
#include "core/status.h"
#include "exec/execute.h"
#include "exec/search/sample_forecast.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// A dry run stops after this many seconds, since it runs joins and sorts in full.
constexpr double kLongestDryRun = 5;
// What a node takes with no call, going by the benchmark of warm queries.
constexpr double kSecondsPerNode = 2e-4;
constexpr double kSecondsPerRow = 2e-8;

bool Tracks(const Plan& plan) {
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  return evaluate && std::ranges::count(evaluate->temporal_ops, node::TemporalOp::Kind::kTrack,
                                        &node::TemporalOp::kind) > 0;
}

// Tracking also detects in the rows around those of a dry run's sample, which a full scan would
// count only once. The function that is needed the least is taken for the detector.
double ShareWithinSample(const Stats& stats, const QueryMetrics::NodeWork& work) {
  if (stats.calls.empty()) return 1;
  const std::int64_t fewest = std::ranges::min(std::views::values(stats.calls));
  return std::min(1.0, static_cast<double>(work.rows_scanned) / static_cast<double>(fewest));
}

// Turns the metrics of a run into costs.
class CostModel {
 public:
  // `machines` is where the plan runs, or would. `functions` is empty unless it was a dry run.
  CostModel(const Profile& profile, const Environment& machines,
            std::map<std::string, DryRun::FunctionFacts> functions = {})
      : profile_(profile), machines_(machines), functions_(std::move(functions)) {}

  PlanCost Of(const QueryPlan& plan) && {
    for (const std::size_t side : plan.order) Add(plan.build_sides[side].rows);
    Add(plan.root);
    return std::move(cost_);
  }

 private:
  // Adds the node and those below it. Returns how many real rows each of its rows stands for.
  double Add(const Plan& plan) {
    double scale = 1;
    for (const Plan& input : plan.inputs) scale = std::max(scale, Add(input));
    const auto found = profile_.find(&plan);
    if (found == profile_.end()) return scale;
    const Stats stats = found->second->stats();
    const QueryMetrics::NodeWork work = found->second->work();
    scale = std::max(scale, work.scale);
    if (!plan.inputs.empty() && plan.inputs[0].Is<node::Scan>())
      cost_.nodes[plan.inputs.data()].rows = scale * static_cast<double>(work.rows_scanned);

    const double scale_of_rows = scale;
    if (work.scale > 1 && Tracks(plan)) scale *= ShareWithinSample(stats, work);
    if (!work.assumption.empty()) cost_.assumption = work.assumption;
    cost_.is_upper_bound |= work.is_upper_bound;
    PlanCost::Node& node = cost_.nodes[&plan];
    node.proxies = work.proxies;
    node.decoding = {scale * static_cast<double>(stats.frames_decoded), 0,
                     scale * work.decoding_seconds};
    node.encoding = {scale * static_cast<double>(stats.pictures_encoded), 0,
                     scale * work.encoding_seconds};
    for (const auto& [name, rows] : stats.cached)
      node.functions[name].cached = scale * static_cast<double>(rows);
    double all = node.decoding.seconds + node.encoding.seconds;
    double unshared = 0;  // The seconds that more threads would not shorten.
    double loading = 0;
    for (const auto& [name, calls] : stats.calls) {
      const QueryMetrics::FunctionTime& time = work.functions.at(name);
      PlanCost::Work& function = node.functions[name];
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
      node.dollars += function.dollars;
      unshared = std::max(unshared, time.is_serial && machines_.shares_functions()
                                        ? function.seconds
                                        : function.seconds / function.count);
      const auto facts = functions_.find(name);
      if (facts == functions_.end()) continue;
      function.measured = facts->second.measured;
      loading += std::exchange(facts->second.seconds_to_load, 0);
      if (stats.pictures_encoded > 0)
        loading += std::exchange(facts->second.seconds_to_load_encoder, 0);
    }
    const double rows_read = scale * static_cast<double>(std::max(work.rows, work.rows_scanned));
    node.seconds = std::max(all / static_cast<double>(machines_.cores()), unshared) + loading +
                   kSecondsPerNode + kSecondsPerRow * rows_read;
    cost_.seconds += node.seconds;

    scale = plan.Is<node::Aggregate, node::Estimate, node::Limit>() ? 1 : scale_of_rows;
    node.rows = scale * static_cast<double>(work.rows);
    return scale;
  }

  const Profile& profile_;
  const Environment& machines_;
  std::map<std::string, DryRun::FunctionFacts> functions_;
  PlanCost cost_;
};

}  // namespace

PlanCost::Work PlanCost::Calls() const {
  Work all;
  for (const auto& [plan, node] : nodes) {
    for (const auto& [name, work] : node.functions) {
      all = {all.count + work.count, all.cached + work.cached, all.seconds + work.seconds,
             all.measured && work.measured, all.dollars + work.dollars};
    }
  }
  return all;
}

bool EstimatesOverFrames(const QueryPlan& plan) {
  bool tracks = false;
  ForEachNode(plan, [&](const Plan& part) { tracks |= Tracks(part); });
  return !tracks && !NodesOfType<node::Estimate>(plan).empty();
}

absl::StatusOr<PlanCost> Forecast(const QueryPlan& plan, QueryContext& context,
                                  DryRun::Options options) {
  // With one thread of its own it neither waits for a running query nor varies from time to time.
  Store scratch(context.store().file, context.store().side_files, ResultCache::Mode::kScratch);
  ThreadPool pool(1);
  const RunOptions unseen;
  Monitor monitor(unseen, {});
  // The rarer the matches, the more an estimate draws, so it is not forecast as if half matched.
  const bool estimates = EstimatesOverFrames(plan);
  if (estimates) options.untested_rate = kAssumedShareOfMatches;
  const auto dry_run = std::make_shared<DryRun>(pool, options);
  QueryContext dry(context.catalog(), scratch, monitor, context.video_source(), dry_run,
                   context.measurements().ReadOnly());
  dry.proxy_rating = std::min(context.proxy_rating, ProxyRating::kCachedRows);
  dry.profile = std::make_shared<Profile>();
  dry.Watch([&context, watch = Stopwatch()] {
    return watch.seconds() > kLongestDryRun ? Stopped() : context.monitor().Poll();
  });
  const InterruptScope interrupts([&] { return dry.Poll(); });
  const absl::Status status = Execute(plan, dry, [](const Batch&) { return absl::OkStatus(); });
  RETURN_IF_ERROR(context.monitor().Poll());
  PlanCost cost = CostModel(*dry.profile, context.environment(), dry_run->functions()).Of(plan);
  cost.is_partial = !status.ok();
  if (estimates && cost.assumption.empty() && !cost.is_upper_bound && cost.Calls().count > 0) {
    cost.assumption =
        absl::StrFormat("conditions hold as often as before, or else on %.0f%% of the rows",
                        100 * kAssumedShareOfMatches);
  }
  if (const auto most = plan.budget.value_or(BudgetLimits()).seconds)
    cost.seconds = std::min(cost.seconds, *most);
  return cost;
}

PlanCost ActualCost(const QueryPlan& plan, const QueryContext& context) {
  return CostModel(*context.profile, context.environment()).Of(plan);
}

double MostSeconds(const QueryPlan& plan, const Measurements& measurements) {
  double rows = 0;
  double per_row = 0;
  double pixels = 0;
  bool decodes = false;
  for (const auto* scan : NodesOfType<node::Scan>(plan)) {
    for (const Video& video : scan->table->videos) {
      const auto frames = static_cast<double>(video.segment.frames);
      rows += frames;
      pixels += frames * video.segment.width * video.segment.height;
    }
  }
  for (const auto* read : NodesOfType<node::Read>(plan)) {
    for (const RowChunk& chunk : read->table->chunks) rows += static_cast<double>(chunk.size);
  }
  for (const auto* evaluate : NodesOfType<node::Evaluate>(plan)) {
    for (const ExprPtr& call : AllCallsIn(*evaluate)) {
      per_row += measurements.SecondsPerCall(*call->function).value_or(0);
      decodes |= call->reads_pixels();
    }
  }
  constexpr double kMostSecondsPerPixel = 1e-8;
  return rows * per_row + (decodes ? pixels * kMostSecondsPerPixel : 0);
}

}  // namespace viva
