#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/digest.h"
#include "core/values.h"
#include "exec/environment.h"
#include "exec/eval/evaluator.h"
#include "exec/search/sample_forecast.h"
#include "exec/search/search.h"
#include "stats/selection.h"
#include "stats/stretches/stretch_selection.h"

namespace viva {
namespace {

std::string_view BytesOfValues(const auto& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0])};
}

// The population with only these rows, which are in order. It has each proxy score once: a column
// that a hint has computed is a cached score too when the query is repeated.
Population PopulationAmong(const Population& whole, const Rows& rows) {
  Population part{.size = static_cast<std::uint32_t>(rows.size())};
  for (const std::uint32_t start : whole.starts) {
    const std::uint32_t place = std::ranges::lower_bound(rows, start) - rows.begin();
    if (place < part.size && (part.starts.empty() || part.starts.back() != place))
      part.starts.push_back(place);
  }
  for (const ProxyScore& proxy : whole.proxies) {
    ProxyScore some{proxy.name, proxy.width, {}, proxy.trusted};
    some.values.reserve(rows.size() * proxy.width);
    for (const std::uint32_t row : rows)
      std::copy_n(&proxy.values[row * proxy.width], proxy.width, std::back_inserter(some.values));
    const auto same =
        std::ranges::find(part.proxies, BytesOfValues(some.values),
                          [](const ProxyScore& other) { return BytesOfValues(other.values); });
    if (same == part.proxies.end()) {
      part.proxies.push_back(std::move(some));
    } else {
      same->trusted |= proxy.trusted;
    }
  }
  return part;
}

// The places in runs so long that no sample left them behind. `places` are in order.
Rows PlacesInLongRuns(const Rows& places) {
  constexpr std::size_t kFewestInRun = 256;
  Rows kept;
  for (std::size_t begin = 0, end = 0; begin < places.size(); begin = end) {
    end = begin + 1;
    while (end < places.size() && places[end] == places[end - 1] + 1) ++end;
    if (end - begin >= kFewestInRun)
      kept.insert(kept.end(), places.data() + begin, places.data() + end);
  }
  return kept;
}

// The same inputs give the same draws. Any other inputs give independent ones, as they must, since
// the draws of an earlier query may have shaped them.
std::uint64_t SeedForInputs(std::uint64_t seed, const Population& population, const Rows& known) {
  Hasher hasher;
  hasher.Add(static_cast<std::int64_t>(seed)).Add(population.size).Add(BytesOfValues(known));
  for (const ProxyScore& proxy : population.proxies) hasher.Add(BytesOfValues(proxy.values));
  std::memcpy(&seed, hasher.Finish().data(), sizeof seed);
  return seed;
}

// Runs a selection to its guarantee, or to the end of the budget, and then gives the rows selected.
// A selection knows a row by its place in `rows_`.
class CertifiedSearch final : public Search {
 public:
  using Search::Search;

 private:
  absl::StatusOr<bool> Advance() override {
    while (!candidates_.is_whole()) RETURN_IF_ERROR(Extend());
    const std::size_t unknown = std::ranges::count(verdicts_, Verdict::kUnknown);
    ASSIGN_OR_RETURN(const Population population,
                     candidates_.PopulationOf(0, candidates_.size(), {unknown}));
    RateProxies(population, 0);
    rows_ = RowRange(0, candidates_.size());
    if (asked_.precision) {
      ASSIGN_OR_RETURN(rows_, OpenRows());
    }
    is_tested_.resize(rows_.size());
    for (std::uint32_t place = 0; place < rows_.size(); ++place) {
      is_tested_[place] = verdicts_[rows_[place]] != Verdict::kUnknown;
      if (is_tested_[place]) cached_.push_back(place);
    }

    if (context_.environment().is_dry_run() && unknown > 0 && (asked_.recall || asked_.precision)) {
      RETURN_IF_ERROR(TestAsForecast(population));
      return false;
    }
    RETURN_IF_ERROR(asked_.precision ? Vouch(PopulationAmong(population, rows_))
                                     : Confirm(population));
    if (context_.proxy_rating == ProxyRating::kAllRows) RateProxies(population, 0);
    return false;
  }

  absl::Status Confirm(const Population& population) {
    const std::unique_ptr<Selection> selection = SelectForRecall(
        population, asked_.recall.value_or(1), ConfidenceOf(asked_), SeedOf(asked_));
    selection->Know(cached_, Outcomes(cached_));
    RETURN_IF_ERROR(Follow(*selection, true));

    Rows selected = selection->Selected();
    const auto with_failures = static_cast<double>(selected.size());
    const auto has_failed = [&](std::uint32_t row) { return HasFailed(row); };
    const bool has_failures = std::erase_if(selected, has_failed) > 0;
    // The bound on recall counted each failed row as a hit that is returned.
    const double bound = selection->Bound() *
                         (has_failures ? static_cast<double>(selected.size()) / with_failures : 1);
    Claim claim{Claim::Kind::kRecall, EndingOf(*selection, bound, has_failures),
                ConfidenceOf(asked_), asked_.recall.value_or(1)};
    if (claim.ending != Claim::Ending::kMet) claim.share = ShareShown(bound);
    if (!HasTestedAll() || has_failures) context_.metrics->SetClaim(claim);
    Emit(selected);
    return absl::OkStatus();
  }

  // Scattered results in the cache are no sample, so they could not spare the audits. They are
  // instead kept from the selection until it asks for them or has ended. A query that is repeated
  // then makes the same draws, and finds them all cached.
  absl::Status Vouch(const Population& population) {
    const Rows long_runs = cached_.size() == rows_.size() ? cached_ : PlacesInLongRuns(cached_);
    std::unique_ptr<Selection> selection;
    // The long runs may be the work of that earlier query.
    if (!long_runs.empty() && cached_.size() < rows_.size()) {
      selection = StretchesOf(population, {});
      RETURN_IF_ERROR(Follow(*selection, false));
    }
    if (!selection || !selection->IsDone()) {
      selection = StretchesOf(population, long_runs);
      RETURN_IF_ERROR(Follow(*selection, true));
    }
    selection->Know(cached_, Outcomes(cached_));

    const double bound = selection->Bound();
    const bool has_failures =
        std::ranges::any_of(rows_, [&](std::uint32_t row) { return HasFailed(row); });
    Claim claim{.kind = Claim::Kind::kPrecision,
                .ending = EndingOf(*selection, asked_.recall ? bound : 1, has_failures),
                .confidence = ConfidenceOf(asked_),
                .share = asked_.precision.value_or(1),
                .recall = asked_.recall,
                .min_duration = node_.min_duration,
                .bridges_gaps = node_.gap > 0};
    if (claim.recall && claim.ending != Claim::Ending::kMet) claim.recall = ShareShown(bound);
    if (!HasTestedAll() || has_failures) context_.metrics->SetClaim(claim);
    Emit(Pick(rows_, selection->Selected()));
    return absl::OkStatus();
  }

  // For a dry run, which follows the selection only if the cache may have all its draws.
  absl::Status TestAsForecast(const Population& population) {
    if (asked_.precision && !cached_.empty() && context_.metrics->work().scale == 1) {
      const Population open = PopulationAmong(population, rows_);
      const std::unique_ptr<Selection> repeated = StretchesOf(open, {});
      RETURN_IF_ERROR(Follow(*repeated, false));
      if (repeated->IsDone()) {
        Emit(Pick(rows_, repeated->Selected()));
        return absl::OkStatus();
      }
    }
    CertifiedRows rows;
    ASSIGN_OR_RETURN(rows.open, OpenRows());
    for (const std::uint32_t row : rows.open) {
      if (verdicts_[row] == Verdict::kUnknown) rows.unknown.push_back(row);
      rows.known_hits += IsHit(row);
    }
    if (node_.gap) rows.seconds_each = Seconds(0, 0);
    const CertifiedForecast forecast = ForecastCertified(node_, rows, context_);
    RETURN_IF_ERROR(Test(forecast.tested));
    Emit(forecast.selected);
    return absl::OkStatus();
  }

  std::unique_ptr<Selection> StretchesOf(const Population& population, const Rows& known) const {
    StretchOptions options{.precision = asked_.precision.value_or(1),
                           .recall = asked_.recall,
                           .confidence = ConfidenceOf(asked_),
                           .may_stop_early = context_.budget != nullptr,
                           .seed = SeedForInputs(asked_.seed.value_or(0), population, known)};
    if (node_.min_duration > 0) {
      WindowRule& rule = options.windows.emplace(population.starts);
      rule.gap = node_.gap.value_or(0) + kTimeSlack;
      rule.min_duration = node_.min_duration - kTimeSlack;
      for (const std::uint32_t row : rows_) {
        rule.begins.push_back(StartOf(row));
        rule.ends.push_back(EndOf(row));
      }
    }
    std::unique_ptr<Selection> selection = SelectStretches(population, std::move(options));
    selection->Know(known, Outcomes(known));
    return selection;
  }

  // Tests what the selection proposes, until it is done or a row goes unanswered.
  absl::Status Follow(Selection& selection, bool may_call) {
    for (Stopwatch since_shown; asked_.precision || !context_.IsBudgetSpent();) {
      RETURN_IF_ERROR(context_.Poll());
      const Rows places = selection.Propose(asked_.precision ? first_round_ : rows_per_round_);
      if (places.empty()) break;
      const Rows rows = Pick(rows_, places);
      if (may_call) RETURN_IF_ERROR(Test(rows));
      for (const std::uint32_t row : rows) {
        if (verdicts_[row] == Verdict::kFailed) return ErrorOf(row);
      }
      const std::vector<std::uint8_t> outcomes = Outcomes(places);
      selection.Observe(outcomes);
      for (std::size_t i = 0; i < outcomes.size(); ++i) is_tested_[places[i]] = true;
      if (outcomes.size() < places.size()) break;
      if (since_shown.seconds() < kSecondsBetweenEstimates) continue;
      const bool shows_recall = asked_.recall || !asked_.precision;
      const double bound = shows_recall ? selection.Bound() : asked_.precision.value_or(1);
      context_.monitor().progress.estimates = {
          {shows_recall ? "recall" : "precision", bound, bound, 1}};
      since_shown = {};
    }
    return absl::OkStatus();
  }

  Claim::Ending EndingOf(const Selection& selection, double recall, bool has_failures) const {
    if (has_failures && recall < asked_.recall.value_or(1)) return Claim::Ending::kCallsFailed;
    return selection.IsDone() ? Claim::Ending::kMet : Claim::Ending::kBudgetSpent;
  }

  static double ShareShown(double bound) { return std::floor(bound * 1000) / 1000; }
  bool HasTestedAll() const { return std::ranges::count(is_tested_, false) == 0; }
  bool HasFailed(std::uint32_t row) const {
    return verdicts_[row] != Verdict::kUnknown &&
           context_.metrics->IsUnknown(candidates_.frames()[row]);
  }

  // The outcomes up to the first unknown one, since draws count only in the order drawn.
  std::vector<std::uint8_t> Outcomes(const Rows& places) const {
    std::vector<std::uint8_t> outcomes;
    for (const std::uint32_t place : places) {
      const std::uint32_t row = rows_[place];
      if (verdicts_[row] == Verdict::kUnknown) break;
      outcomes.push_back(HasFailed(row) ? kTestFailed : verdicts_[row] == Verdict::kHit);
    }
    return outcomes;
  }

  const Accuracy& asked_ = node_.accuracy;
  // The draws depend on the size of a round, so a query that is to repeat them keeps to one.
  const std::size_t first_round_ = rows_per_round_;
  Rows rows_;    // With a PRECISION, only those that the cheap conditions leave.
  Rows cached_;  // The places whose outcomes were known at the start.
  std::vector<bool> is_tested_;
};

const bool kCertifiedSearch = Search::Register<CertifiedSearch>(node::Search::Kind::kCertified);

}  // namespace
}  // namespace viva
