#include "exec/search/activity_proxy.h"

#include <algorithm>
#include <cmath>

#include "core/values.h"
#include "exec/budget.h"
#include "exec/environment.h"
#include "exec/eval/subplan_runner.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "stats/random.h"

namespace viva {
namespace {

// Scores that tell nothing must not slow a query much, so they may take this share of a full scan,
// and this share of the tests that a sample or a budget would otherwise come to.
constexpr double kMostShareOfScan = 0.04;
constexpr double kMostShareOfSample = 0.3;
// Without them, a search is taken to make at most so many tests.
constexpr double kMostTestsOfSearch = 20'000;
// A table is too small for them below any of these.
constexpr std::size_t kFewestRowsToLook = 256;
constexpr std::size_t kFewestLooks = 32;
constexpr double kFewestSecondsAtStake = 10;
// Looks that are more seconds apart miss most events.
constexpr double kMostSecondsApart = 12;
// What EXPLAIN takes a function to need that was never measured.
constexpr double kAssumedTestSeconds = 0.05;
constexpr std::size_t kMostNumbersOfVectors = 32 << 20;

// A node that makes the calls of one test, and gives no error.
node::Evaluate CallsOfTest(const ScanParts& parts) {
  const node::Evaluate& node = parts.evaluate;
  ExprList conjuncts = Conjuncts(node.filter);
  if (!parts.scan.search) {
    for (const ExprPtr& output : node.outputs) {
      if (!output || !output->has_call) continue;
      conjuncts.push_back(ScalarExpr("computed", Type::Boolean(), {output},
                                     [](std::span<const Column>, std::size_t size, Faults&) {
                                       return Column::Repeat(Type::Boolean(), true, size);
                                     }));
    }
  }
  if (conjuncts.empty()) return {};
  return Standalone({.outputs = {NullOnError(IsTrue(Conjunction(std::move(conjuncts))))},
                     .temporal_ops = node.temporal_ops},
                    kFrameSlot);
}

}  // namespace

ActivityProxy::ActivityProxy(const ScanParts& parts)
    : scan_(parts.scan),
      test_(CallsOfTest(parts)),
      calls_(AllCallsIn(test_)),
      table_(parts.table),
      context_(parts.context) {
  for (const Video& video : table_->table().videos) {
    const Segment& segment = video.segment;
    const auto frames = static_cast<double>(segment.frames);
    const double rows =
        std::min(frames, 1 + segment.duration * table_->table().fps.value_or(frames));
    if (frames > 1)
      seconds_to_decode_ =
          std::max(seconds_to_decode_, GuessedSecondsPerFrame(video) * frames / rows);
  }
}

bool ActivityProxy::MayPay(const ProxyStakes& stakes) {
  put_off_.reset();
  if (stakes.unknown_rows < kFewestRowsToLook || context_.IsBudgetSpent() ||
      std::ranges::none_of(calls_, &BoundExpr::reads_pixels))
    return false;
  // An unmeasured function may be as slow as any.
  constexpr double kSlowestTest = 1;
  return Allowance(SecondsPerTest(calls_, context_).value_or(kSlowestTest), stakes) > 0;
}

double ActivityProxy::Allowance(double seconds_of_calls, const ProxyStakes& stakes) const {
  const double seconds_per_test = seconds_of_calls + seconds_to_decode_;
  const auto rows = static_cast<double>(stakes.unknown_rows);
  double at_stake =
      std::min(rows, stakes.expected_tests.value_or(kMostTestsOfSearch)) * seconds_per_test;
  if (context_.budget) {
    const BudgetLimits& limits = context_.budget->limits();
    const auto cores = static_cast<double>(context_.environment().cores());
    if (limits.calls)
      at_stake = std::min(at_stake, static_cast<double>(*limits.calls) * seconds_per_test);
    // Measuring a test takes a few calls, which a small budget cannot spare.
    constexpr std::int64_t kFewestCalls = 50;
    if (limits.calls && *limits.calls < kFewestCalls) return 0;
    at_stake = std::min(at_stake, limits.seconds.value_or(HUGE_VAL) * cores);
    if (limits.dollars && limits.dollars_a_second > 0)
      at_stake = std::min(at_stake, *limits.dollars / limits.dollars_a_second * cores);
  }
  if (at_stake < kFewestSecondsAtStake) return 0;
  return std::min(kMostShareOfScan * rows * seconds_per_test, kMostShareOfSample * at_stake);
}

// The first rows are the nearest to a keyframe. A function's first call is often slow, so one that
// seems costly is called twice more.
absl::Status ActivityProxy::MeasureTests(std::span<const std::int64_t> rows) {
  constexpr std::size_t kMostRowsMeasured = 3;
  constexpr double kSurelyCheap = 0.002;
  SubplanRunner runner(test_, *table_, context_);
  for (const std::int64_t row : rows.first(std::min(rows.size(), kMostRowsMeasured))) {
    RETURN_IF_ERROR(runner.Run(std::vector{row}).status());
    if (SecondsPerTest(calls_, context_).value_or(HUGE_VAL) < kSurelyCheap) break;
  }
  return absl::OkStatus();
}

const Looks* ActivityProxy::Affordable(double allowance) const {
  const auto found = std::ranges::find_if(
      choices_, [&](const Looks& looks) { return looks.seconds <= allowance; });
  return found == choices_.end() ? nullptr : &*found;
}

std::optional<double> ActivityProxy::tests_to_pay() const {
  const std::optional<double> seconds = put_off_ ? SecondsPerTest(calls_, context_) : std::nullopt;
  if (!put_off_ || !seconds) return std::nullopt;
  const Looks* looks = Affordable(Allowance(*seconds, *put_off_));
  return looks ? std::optional(RoundedDown(looks->seconds / (*seconds + seconds_to_decode_)))
               : std::nullopt;
}

absl::StatusOr<std::vector<ProxyScore>> ActivityProxy::Scores(std::span<const std::int64_t> frames,
                                                              const Rows& open,
                                                              const ProxyStakes& stakes) {
  std::vector<ProxyScore> scores;
  const std::vector<std::int64_t> rows = Pick(frames, open);
  choices_.clear();
  for (const Looks::Spacing spacing : {Looks::Spacing::kEven, Looks::Spacing::kKeyframes}) {
    ASSIGN_OR_RETURN(Looks looks, ChooseLooks(rows, spacing, *table_, context_));
    if (looks.frames.size() >= kFewestLooks && looks.seconds_apart <= kMostSecondsApart)
      choices_.push_back(std::move(looks));
  }
  if (choices_.empty()) return scores;
  seconds_to_decode_ = choices_[0].seconds_to_scan / static_cast<double>(rows.size());

  // A LIMIT may be met by the next test, so it waits until as much was spent in vain.
  const bool waits = !stakes.expected_tests && std::isfinite(stakes.most_tests);
  if (waits) {
    put_off_ = stakes;
    if (stakes.most_tests < tests_to_pay().value_or(HUGE_VAL)) return scores;
    put_off_.reset();
  } else if (!SecondsPerTest(calls_, context_)) {
    RETURN_IF_ERROR(MeasureTests(rows));
  }
  const double allowance =
      Allowance(SecondsPerTest(calls_, context_).value_or(kAssumedTestSeconds), stakes);
  const Looks* looks = Affordable(allowance);
  if (!looks) return scores;

  // EXPLAIN lists the score, though a dry run has no thumbnails to compute it from.
  context_.metrics->Account([&](QueryMetrics::NodeWork& work) {
    work.proxies.try_emplace(std::string(kActivityProxy), NAN);
  });
  ASSIGN_OR_RETURN(const Activity activity, Activity::Of(looks->frames, *table_, context_));
  ProxyScore busy{std::string(kActivityProxy), 1, activity.Scores(frames), true};
  // A ranking of equal scores would only be the order of the rows.
  if (std::ranges::any_of(busy.values, [](float score) { return score > 0; }))
    scores.push_back(std::move(busy));
  if (!activity.IsRestless()) return scores;

  if (frames.size() * FrameThumbnail::kFeatures <= kMostNumbersOfVectors)
    scores.push_back({"thumbnails", FrameThumbnail::kFeatures, activity.Features(frames)});
  const auto embedding = std::ranges::find_if(scan_.proxies, IsSparseEmbedding);
  if (embedding != scan_.proxies.end()) {
    ASSIGN_OR_RETURN(scores.emplace_back(),
                     Embed(*embedding, frames, *looks, waits ? 0 : allowance - looks->seconds));
  }
  return scores;
}

// Embeds every look, or every second or fourth, if that takes at most `allowance`, and otherwise
// takes what the cache has. Each row gets the vector of the nearest look that has one.
absl::StatusOr<ProxyScore> ActivityProxy::Embed(const node::ProxyScore& source,
                                                std::span<const std::int64_t> frames,
                                                const Looks& looks, double allowance) {
  const Function& encoder = *source.frame_vector->function;
  const std::optional<double> each = context_.measurements().SecondsPerCall(encoder);
  // The embeddings' calls would come first, and use up a budget of calls.
  const bool may_call = each && !(context_.budget && context_.budget->limits().calls);
  std::vector<std::int64_t> chosen;
  for (std::size_t step = 1;
       may_call && chosen.empty() && step * looks.seconds_apart <= kMostSecondsApart; step *= 2) {
    for (std::size_t i = 0; i < looks.frames.size(); i += step) chosen.push_back(looks.frames[i]);
    ASSIGN_OR_RETURN(const double cached,
                     ShareCached(source.frame_vector, chosen, *table_, context_));
    const double seconds = (1 - cached) * static_cast<double>(chosen.size()) * each.value_or(0);
    if (seconds + context_.measurements().SecondsToLoad(encoder) > allowance) chosen.clear();
  }
  const bool calls = !chosen.empty();
  if (!calls) chosen = looks.frames;
  QueryContext unmetered = context_.Unmetered();
  const ExprPtr vector = calls ? NullOnError(source.frame_vector) : IfKnown(source.frame_vector);
  SubplanRunner runner(Standalone({.outputs = {vector}}, kFrameSlot), *table_,
                       calls ? context_ : unmetered);

  // A vector for every row would fill the memory. Adding its numbers into fewer, with random signs,
  // keeps the angles between vectors about the same.
  const std::size_t width = std::min<std::size_t>(128, kMostNumbersOfVectors / frames.size());
  std::vector<std::int64_t> embedded;
  std::vector<float> folded;
  for (std::size_t begin = 0; width > 1 && begin < chosen.size(); begin += kBatchRows) {
    const auto pass = std::span(chosen).subspan(begin, std::min(kBatchRows, chosen.size() - begin));
    ASSIGN_OR_RETURN(const Column vectors, runner.Run({pass.begin(), pass.end()}));
    for (std::size_t i = 0; i < pass.size(); ++i) {
      if (vectors.IsNull(i)) continue;
      embedded.push_back(pass[i]);
      folded.resize(folded.size() + width);
      const auto own = std::span(folded).last(width);
      const std::vector<std::uint32_t>& offsets = vectors.data().offsets;
      Random signs(0);
      for (std::uint32_t k = 0; k < offsets[i + 1] - offsets[i]; ++k) {
        const double number = vectors.child(0).data().doubles[offsets[i] + k];
        own[k % width] += static_cast<float>(signs.Below(2) == 0 ? number : -number);
      }
    }
  }
  // A few vectors that happen to be cached would each stand for too many rows.
  if (static_cast<double>(embedded.size()) * kMostSecondsApart <
      static_cast<double>(looks.frames.size()) * looks.seconds_apart)
    return ProxyScore();
  ProxyScore proxy{source.name, width, std::vector<float>(frames.size() * width, NAN)};
  for (std::size_t row = 0; row < frames.size(); ++row) {
    if (const std::optional<LookInterval> at = LookInterval::Of(frames[row], embedded))
      std::copy_n(&folded[at->nearest() * width], width, &proxy.values[row * width]);
  }
  return proxy;
}

}  // namespace viva
