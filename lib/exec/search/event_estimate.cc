// Estimates an aggregate over crossings or visits. An event belongs to the block of tracking in
// which it begins, so blocks are drawn, and the nodes below the Estimate are run on their rows.

#include "exec/search/event_estimate.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/column_builder.h"
#include "exec/environment.h"
#include "exec/eval/evaluator.h"
#include "exec/execute.h"
#include "exec/operators/video_clock.h"
#include "exec/search/candidate_set.h"
#include "exec/search/estimated_groups.h"
#include "exec/search/sample_forecast.h"
#include "exec/temporal/tracking/block.h"
#include "plan/columns.h"
#include "plan/join_probes.h"
#include "plan/nodes.h"
#include "stats/cluster_estimation.h"

namespace viva {
namespace {

// A screen looks at a drawn block once in so many seconds, from a random start. The block is
// tracked if that shows a box, and else only by this chance, which keeps the estimate unbiased
// where things are in view too briefly or too faintly for any screen.
constexpr double kSecondsBetweenScreenLooks = 1;
constexpr double kChanceWithoutBox = 0.1;
// With its margins, a block with boxes costs about this many times its rows.
constexpr double kCostOfBusyBlock = 1.7;
// About how many blocks a count takes with no proxy.
constexpr double kUsualBlocksDrawn = 1000;

// A node over the table's columns that tells whether a row has a box.
node::Evaluate HasBoxesNode(const node::Evaluate& first_node) {
  const ExprPtr& observed = first_node.temporal_ops[0].subplan->outputs[0];
  const auto has_boxes = [](std::span<const Column> args, std::size_t size, Faults&) {
    const Column lists = args[0].Broadcast(size);
    const std::vector<std::uint32_t>& offsets = lists.data().offsets;
    ColumnBuilder answers(Type::Boolean());
    for (std::size_t row = 0; row < size; ++row)
      answers.Append(Value(!lists.IsNull(row) && offsets[row + 1] > offsets[row]));
    return std::move(answers).Finish();
  };
  return Standalone({.outputs = {ScalarExpr("has boxes", Type::Boolean(),
                                            {observed->args[kObservedShown]}, has_boxes)}},
                    kFrameSlot);
}

// The part of a filter that takes no call and no other table.
ExprPtr PlainPartOf(const ExprPtr& filter) {
  ExprList conjuncts = Conjuncts(filter);
  std::erase_if(conjuncts, [](const ExprPtr& conjunct) {
    return conjunct->has_call || HasJoinProbe(conjunct);
  });
  return Conjunction(std::move(conjuncts));
}

class EventEstimate final : public Operator {
 public:
  EventEstimate(const node::Estimate& node, const Plan& plan, QueryContext& context)
      : node_(node),
        input_(plan.inputs[0]),
        first_node_(std::get<node::Evaluate>(FirstNodeOf(input_).node)),
        scan_(std::get<node::Scan>(FirstNodeOf(input_).inputs[0].node)),
        has_boxes_(HasBoxesNode(first_node_)),
        wanted_rows_{.filter = PlainPartOf(first_node_.temporal_ops[0].tracking.within),
                     .outputs = has_boxes_.outputs},
        context_(context),
        rounds_(context),
        table_(std::make_shared<FrameRows>(*scan_.table, context)),
        candidates_({scan_, wanted_rows_, table_, context}),
        groups_(node, plan.columns),
        random_(SeedOf(node.accuracy)) {
    rounds_.profile = nullptr;
    rounds_.reports_progress = false;
  }

  NextBatch Next() override {
    if (candidates_.is_whole()) return std::nullopt;
    while (!candidates_.is_whole()) RETURN_IF_ERROR(candidates_.Extend().status());
    RETURN_IF_ERROR(ListBlocks());
    ASSIGN_OR_RETURN(const std::vector<bool> are_cached, CachedBlocks());
    ASSIGN_OR_RETURN(const std::vector<float> scores, ScoresOfBlocks(are_cached));
    const ClusterEstimation::Options options = Options();
    ClusterEstimation estimation(scores, are_cached, options);
    const auto estimate = [&](std::uint32_t group, std::uint32_t measure) {
      Estimation::Estimate found = estimation.Of(group, measure);
      if (!HasFailedCalls()) return found;
      // Tracking takes a frame whose call failed for an empty one, so events may be lost.
      found.high = HUGE_VAL;
      if (node_.measures[measure].function != FunctionTraits::Estimator::kCount)
        found.low = -HUGE_VAL;
      return found;
    };
    if (context_.environment().is_dry_run() && std::ranges::count(are_cached, false) > 0) {
      RETURN_IF_ERROR(TestAsForecast(are_cached));
      return groups_.Finish(estimate);
    }
    for (auto round = estimation.Propose(); !round.clusters.empty(); round = estimation.Propose()) {
      RETURN_IF_ERROR(RunRound(round, estimation));
      groups_.ShowProgress(estimate, context_.monitor().progress);
    }
    if (!estimation.IsExact() || HasFailedCalls()) {
      using enum Claim::Ending;
      context_.metrics->SetClaim({.kind = Claim::Kind::kEstimate,
                                  .ending = HasFailedCalls() ? kCallsFailed : kMet,
                                  .confidence = options.confidence,
                                  .per_group = node_.keys > 0 && options.per_group});
    }
    return groups_.Finish(estimate);
  }

 private:
  // A range of the candidates.
  struct Block {
    std::uint32_t size() const { return end - begin; }

    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t stride = 1;  // Between the looks of a screen, in rows.
  };

  bool HasFailedCalls() const { return context_.query_metrics().guarantee().has_failed_calls; }

  ClusterEstimation::Options Options() {
    const Accuracy& asked = node_.accuracy;
    ClusterEstimation::Options options{.has_groups = node_.keys > 0,
                                       .absolute_error = asked.error.value_or(0),
                                       .relative_error = asked.relative_error.value_or(0),
                                       .confidence = ConfidenceOf(asked),
                                       .per_group = asked.per_group,
                                       .seed = random_.Next()};
    for (const node::Estimate::Measure& measure : node_.measures)
      options.is_average.push_back(measure.function == FunctionTraits::Estimator::kAverage);
    return options;
  }

  absl::StatusOr<Column> WithoutCalls(const ExprPtr& expr, std::vector<std::int64_t> frames) {
    QueryContext unmetered = context_.Unmetered();
    return SubplanRunner(Standalone({.outputs = {expr}}, kFrameSlot), *table_, unmetered)
        .Run(std::move(frames));
  }

  // Lists the blocks that have a row which the query wants.
  absl::Status ListBlocks() {
    ASSIGN_OR_RETURN(const Column wanted,
                     WithoutCalls(candidates_.CheapFilter(), candidates_.frames()));
    for (std::uint32_t row = 0; row < candidates_.size();) {
      ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*table_, candidates_.frames()[row]));
      const auto time = [&](std::uint32_t of) {
        return clock.Time(clock.RowOf(candidates_.frames()[of]));
      };
      for (const std::uint32_t end = candidates_.VideoAround(row).second; row < end;) {
        Block block{row};
        bool is_wanted = false;
        for (const double number = TrackBlock::NumberAt(time(row));
             row < end && TrackBlock::NumberAt(time(row)) == number; ++row)
          is_wanted |= wanted.IsTrue(row);
        block.end = row;
        const double seconds = time(row - 1) - time(block.begin);
        if (seconds > kSecondsBetweenScreenLooks)
          block.stride =
              std::max(1L, std::lround((block.size() - 1) * kSecondsBetweenScreenLooks / seconds));
        if (is_wanted) blocks_.push_back(block);
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<bool>> CachedBlocks() {
    ASSIGN_OR_RETURN(const Column unknown,
                     WithoutCalls(IsUnknown(has_boxes_.outputs[0]), candidates_.frames()));
    std::vector<bool> are_cached;
    for (const Block& block : blocks_)
      are_cached.push_back(CountSet(unknown.Slice(block.begin, block.end).Truths()) == 0);
    return are_cached;
  }

  // The mean of the first proxy score that is trusted, or 0 for all blocks if there is none.
  absl::StatusOr<std::vector<float>> ScoresOfBlocks(const std::vector<bool>& are_cached) {
    std::vector<float> scores(blocks_.size());
    ProxyStakes stakes{.most_tests = 100};
    for (std::size_t i = 0; i < blocks_.size(); ++i)
      stakes.unknown_rows += are_cached[i] ? 0 : blocks_[i].size();
    if (stakes.unknown_rows == 0) return scores;
    stakes.expected_tests = kUsualBlocksDrawn * blocks_[0].size();
    ASSIGN_OR_RETURN(const Population population,
                     candidates_.PopulationOf(0, candidates_.size(), stakes));
    const auto proxy = std::ranges::find_if(
        population.proxies, [](const ProxyScore& one) { return one.trusted && one.width == 1; });
    for (std::size_t i = 0; proxy != population.proxies.end() && i < blocks_.size(); ++i) {
      for (std::uint32_t row = blocks_[i].begin; row < blocks_[i].end; ++row)
        scores[i] += proxy->values[row] / static_cast<float>(blocks_[i].size());
    }
    return scores;
  }

  // The rows of the blocks, which are in order.
  std::vector<std::int64_t> FramesOf(const Rows& blocks) const {
    std::vector<std::int64_t> frames;
    for (const std::uint32_t block : blocks)
      AppendAll(frames, candidates_.FramesOf(RowRange(blocks_[block].begin, blocks_[block].end)));
    return frames;
  }

  // For a dry run.
  absl::Status TestAsForecast(const std::vector<bool>& are_cached) {
    Rows unknown = RowRange(0, blocks_.size());
    std::erase_if(unknown, [&](std::uint32_t block) { return are_cached[block]; });
    const Rows blocks = ForecastEventBlocks(node_, unknown, context_);
    return SubplanRunner(has_boxes_, *table_, rounds_).Run(FramesOf(blocks)).status();
  }

  // Those of the blocks that are to be tracked.
  absl::StatusOr<Rows> Screen(const Rows& blocks) {
    Rows looks;
    for (const std::uint32_t number : blocks) {
      const Block& block = blocks_[number];
      if (block.stride == 1) continue;
      for (auto row = block.begin + random_.Below(block.stride); row < block.end;
           row += block.stride)
        looks.push_back(row);
    }
    ASSIGN_OR_RETURN(const Column has_boxes,
                     SubplanRunner(has_boxes_, *table_, rounds_).Run(candidates_.FramesOf(looks)));
    const Rows hits = Pick(looks, RowsWhere(has_boxes.Truths()));
    Rows passed;
    for (const std::uint32_t number : blocks) {
      const Block& block = blocks_[number];
      const auto hit = std::ranges::lower_bound(hits, block.begin);
      if (block.stride == 1 || (hit != hits.end() && *hit < block.end) ||
          random_.Fraction() < kChanceWithoutBox)
        passed.push_back(number);
    }
    return passed;
  }

  // Of a tracked block, whose rows' answers begin at `first`: the share of the screen's possible
  // starts from which it would have seen a box.
  static double ShareOfStartsThatHit(const Block& block, const Column& has_boxes,
                                     std::size_t first) {
    std::vector<bool> hits(block.stride);
    for (std::uint32_t i = 0; i < block.size(); ++i) {
      if (has_boxes.IsTrue(first + i)) hits[i % block.stride] = true;
    }
    return static_cast<double>(std::ranges::count(hits, true)) / block.stride;
  }

  absl::StatusOr<EstimatedGroups::Contributions> Track(const Rows& blocks) {
    EstimatedGroups::Contributions all;
    if (blocks.empty()) return all;
    scan_.only = Column::Of(Type::Image(), FramesOf(blocks));
    RETURN_IF_ERROR(Drain(input_, rounds_, [&](const Batch& events) {
      Rows units;
      for (const std::int64_t frame : events.columns[node_.frame_slot].data().ints) {
        const std::uint32_t row = candidates_.RowOf(frame);
        units.push_back(std::ranges::upper_bound(blocks_, row, {}, &Block::end) - blocks_.begin());
      }
      groups_.AddContributions(events, units, all);
      return absl::OkStatus();
    }));
    return EstimatedGroups::Summed(std::move(all));
  }

  absl::Status RunRound(const ClusterEstimation::Proposal& round, ClusterEstimation& estimation) {
    Rows tracked = round.clusters;
    std::ranges::sort(tracked);
    if (round.may_screen) {
      ASSIGN_OR_RETURN(tracked, Screen(tracked));
    }
    ASSIGN_OR_RETURN(const EstimatedGroups::Contributions contributions, Track(tracked));
    ASSIGN_OR_RETURN(const Column has_boxes,
                     WithoutCalls(IfKnown(has_boxes_.outputs[0], true), FramesOf(tracked)));
    context_.monitor().progress.done += static_cast<std::int64_t>(has_boxes.size());

    std::map<std::uint32_t, ClusterEstimation::Outcome> of_tracked;
    for (std::size_t first = 0; const std::uint32_t number : tracked) {
      const Block& block = blocks_[number];
      const double share = ShareOfStartsThatHit(block, has_boxes, first);
      const bool was_screened = round.may_screen && block.stride > 1;
      of_tracked[number] = {was_screened ? std::lerp(kChanceWithoutBox, 1.0, share) : 1,
                            block.size() * (share > 0 ? kCostOfBusyBlock : 1)};
      first += block.size();
    }
    std::vector<ClusterEstimation::Outcome> outcomes;
    for (const std::uint32_t number : round.clusters) {
      const ClusterEstimation::Outcome passed_over{
          0, static_cast<double>(blocks_[number].size()) / blocks_[number].stride};
      outcomes.push_back(of_tracked.try_emplace(number, passed_over).first->second);
    }
    estimation.Observe(outcomes, contributions);
    return absl::OkStatus();
  }

  const node::Estimate& node_;
  Plan input_;  // A copy, whose scan is given each round's frames.
  const node::Evaluate& first_node_;
  node::Scan& scan_;
  const node::Evaluate has_boxes_;
  const node::Evaluate wanted_rows_;  // Tells the candidates which rows and calls are at stake.
  QueryContext& context_;
  QueryContext rounds_;
  const std::shared_ptr<FrameRows> table_;
  CandidateSet candidates_;
  EstimatedGroups groups_;
  Random random_;
  std::vector<Block> blocks_;
};

}  // namespace

OperatorPtr MakeEventEstimate(const node::Estimate& estimate, const Plan& plan,
                              QueryContext& context) {
  return std::make_unique<EventEstimate>(estimate, plan, context);
}

}  // namespace viva
