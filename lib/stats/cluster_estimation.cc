#include "stats/cluster_estimation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <set>

namespace viva {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
// So few clusters are all evaluated, since a sample would come to nearly all of them.
constexpr std::size_t kFewestClustersToSample = 30;
constexpr std::size_t kFewestClustersAStratum = 40;
constexpr std::size_t kMostBusyStrata = 5;
constexpr std::size_t kFirstDrawsAStratum = 12;
constexpr std::size_t kFewestDrawsARound = 4;
// Until so many clusters have shown events, nothing is known of how many one may hold.
constexpr std::size_t kFewestClustersWithEvents = 20;
// While little of a stratum is drawn, its unseen events may all be briefer than those seen so far.
constexpr double kMostUsualChance = 0.7;

// The z that a normal variable exceeds with this chance.
double NormalQuantileAbove(double chance) {
  double low = 0;
  double high = 40;
  for (int step = 0; step < 60; ++step) {
    const double middle = std::midpoint(low, high);
    (std::erfc(middle / std::numbers::sqrt2) / 2 > chance ? low : high) = middle;
  }
  return high;
}

// The idle clusters, and then the others in strata with equal sums of scores, so that the busiest
// strata are the smallest.
std::vector<RowNumbers> StrataByScore(RowNumbers clusters, std::span<const float> scores) {
  const auto score = [&](std::uint32_t cluster) { return std::fmax(scores[cluster], 0.0); };
  std::ranges::stable_sort(clusters, {}, score);
  const auto first_busy = std::ranges::upper_bound(clusters, 0.0, {}, score);
  double total = 0;
  for (const std::uint32_t cluster : clusters) total += score(cluster);
  std::vector<RowNumbers> strata = {{clusters.begin(), first_busy}, {}};
  double filled = 0;
  for (auto cluster = first_busy; cluster != clusters.end(); ++cluster) {
    if (filled >= total / kMostBusyStrata && strata.back().size() >= kFewestClustersAStratum &&
        std::cmp_greater_equal(clusters.end() - cluster, kFewestClustersAStratum)) {
      strata.emplace_back();
      filled = 0;
    }
    strata.back().push_back(*cluster);
    filled += score(*cluster);
  }
  std::erase(strata, RowNumbers());
  return strata;
}

std::size_t DrawsOfNextRound(std::size_t drawn) { return std::max(kFewestDrawsARound, drawn / 10); }

}  // namespace

ClusterEstimation::ClusterEstimation(std::span<const float> scores,
                                     const std::vector<bool>& are_cheap, Options options)
    : options_(std::move(options)), random_(options_.seed), chances_(scores.size(), 1) {
  const bool samples =
      (options_.absolute_error > 0 || options_.relative_error > 0) &&
      std::cmp_greater_equal(std::ranges::count(are_cheap, false), kFewestClustersToSample);
  RowNumbers certain;
  RowNumbers others;
  for (std::uint32_t cluster = 0; cluster < scores.size(); ++cluster)
    (samples && !are_cheap[cluster] ? others : certain).push_back(cluster);
  strata_.push_back({certain.size(), certain});
  for (const RowNumbers& clusters : StrataByScore(std::move(others), scores))
    strata_.push_back({clusters.size(), clusters});
  no_totals_.resize(strata_.size());
  Summarise();
}

bool ClusterEstimation::IsExact() const { return std::ranges::all_of(strata_, &Stratum::is_exact); }

ClusterEstimation::Proposal ClusterEstimation::Propose() {
  if (IsExact()) return {};
  if (!strata_[0].is_exact()) return DrawFrom(0, strata_[0].size);
  for (std::size_t i = strata_.size(); i-- > 0;) {
    if (strata_[i].size > 0 && strata_[i].drawn() == 0) return DrawFrom(i, kFirstDrawsAStratum);
  }
  if (const Shortfall worst = WorstShortfall(); worst.excess > 1) {
    const std::size_t best = BestStratumFor(worst);
    return DrawFrom(best, DrawsOfNextRound(strata_[best].drawn()));
  }
  if (HasSeenEnough()) return {};
  for (std::size_t i = strata_.size(); i-- > 0;) {
    if (2 * strata_[i].drawn() < strata_[i].size)
      return DrawFrom(i, DrawsOfNextRound(strata_[i].drawn()));
  }
  return {};
}

ClusterEstimation::Proposal ClusterEstimation::DrawFrom(std::size_t stratum, std::size_t count) {
  Stratum& from = strata_[proposed_stratum_ = stratum];
  proposed_.clear();
  if (from.undrawn.empty()) {
    // All were drawn, so only the screen's chances are left to be uncertain of.
    proposed_ = std::exchange(from.passed_over, {});
    return {proposed_};
  }
  // A screen costs a second decoding, which is wasted where it lets nearly everything through.
  const bool may_screen = stratum > 0 && 4 * from.passed_over.size() >= from.drawn();
  while (proposed_.size() < count && !from.undrawn.empty())
    proposed_.push_back(Draw(from.undrawn, random_));
  return {proposed_, may_screen};
}

void ClusterEstimation::Observe(std::span<const Outcome> outcomes,
                                std::span<const Contribution> contributions) {
  Stratum& stratum = strata_[proposed_stratum_];
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    chances_[proposed_[i]] = outcomes[i].chance;
    stratum.cost += outcomes[i].cost;
    if (outcomes[i].chance == 0) stratum.passed_over.push_back(proposed_[i]);
  }
  stratum.contributions.insert(stratum.contributions.end(), contributions.begin(),
                               contributions.end());
  Summarise();
}

void ClusterEstimation::Summarise() {
  totals_.clear();
  const std::size_t measures = options_.is_average.size();
  // Cubes over squares give the size at which Poisson counts are as skewed as the clusters are.
  std::vector<double> squares(measures);
  std::vector<double> cubes(measures);
  double screened = 1;
  double stood_for = 2;  // Before any is seen, a screen is taken to let half through.
  std::set<std::uint32_t> groups;
  is_signed_.assign(measures, false);
  for (std::size_t i = 0; i < strata_.size(); ++i) {
    double own_stood_for = 1;
    for (const Contribution& part : strata_[i].contributions) {
      const double chance = chances_[part.row];
      totals_.try_emplace({part.group, part.measure}, no_totals_)
          .first->second[i]
          .Add(part.sum, part.count, strata_[i].is_exact() ? 1 : chance);
      const double size = options_.is_average[part.measure] ? part.count : std::abs(part.sum);
      squares[part.measure] += size * size;
      cubes[part.measure] += size * size * size;
      if (part.sum < 0) is_signed_[part.measure] = true;
      screened += 1;
      stood_for += 1 / chance;
      own_stood_for += 1 / chance;
      groups.insert(part.group);
    }
    strata_[i].usual_chance =
        static_cast<double>(1 + strata_[i].contributions.size()) / own_stood_for;
  }
  event_sizes_.clear();
  for (std::size_t m = 0; m < measures; ++m)
    event_sizes_.push_back(squares[m] > 0 ? cubes[m] / squares[m] : 1);
  usual_chance_ = screened / stood_for;
  const std::size_t intervals =
      measures * (options_.per_group ? 1 : std::max<std::size_t>(1, groups.size()));
  quantile_ = NormalQuantileAbove((1 - options_.confidence) / 2 / static_cast<double>(intervals));
}

double ClusterEstimation::UnseenWeight(const Stratum& stratum, double drawn) const {
  const double share = drawn / static_cast<double>(stratum.size);
  const double chance = std::min(
      {usual_chance_, stratum.usual_chance, std::lerp(kMostUsualChance, 1.0, share * share)});
  return 1 / share / (stratum.passed_over.empty() ? 1 : chance) - 1;
}

std::pair<double, double> ClusterEstimation::SpreadOf(const Totals& totals, std::uint32_t measure,
                                                      std::size_t stratum, double drawn) const {
  const Stratum& of = strata_[stratum];
  if (of.is_exact()) return {0, 0};
  const auto so_far = static_cast<double>(of.drawn());
  if (so_far == 0) return {kUnbounded, kUnbounded};
  const double weight = UnseenWeight(of, drawn) * event_sizes_[measure];
  double sum = 0;
  double count = 0;
  for (std::size_t i = 0; options_.is_average[measure] && i < strata_.size(); ++i) {
    if (totals[i].clusters() == 0) continue;
    const auto scale =
        static_cast<double>(strata_[i].size) / static_cast<double>(strata_[i].drawn());
    sum += scale * totals[i].sum();
    count += scale * totals[i].count();
  }
  const double ratio = count > 0 ? sum / count : 0;
  return {totals[stratum].Variance(ratio, static_cast<double>(of.size), so_far, drawn),
          weight * weight};
}

Estimation::Estimate ClusterEstimation::EstimateOf(const Totals& totals,
                                                   std::uint32_t measure) const {
  double sum = 0;
  double count = 0;
  double seen = 0;
  double variance = 0;
  double unseen = 0;       // The most that one more event would add, squared.
  double overcounted = 0;  // The same for one event fewer, over the strata that have some.
  std::size_t clusters = 0;
  for (std::size_t i = 0; i < strata_.size(); ++i) {
    const auto drawn = static_cast<double>(strata_[i].drawn());
    const auto [own_variance, own_unseen] = SpreadOf(totals, measure, i, drawn);
    variance += own_variance;
    unseen = std::max(unseen, own_unseen);
    if (totals[i].clusters() == 0) continue;
    overcounted = std::max(overcounted, own_unseen);
    sum += static_cast<double>(strata_[i].size) / drawn * totals[i].sum();
    count += static_cast<double>(strata_[i].size) / drawn * totals[i].count();
    seen += totals[i].seen_sum();
    clusters += totals[i].nonzero();
  }
  const double z = quantile_;
  if (options_.is_average[measure]) {
    if (count == 0) return {std::nullopt, IsExact() ? 0 : -kUnbounded, IsExact() ? 0 : kUnbounded};
    if (clusters < kFewestClustersWithEvents && !IsExact())
      return {sum / count, -kUnbounded, kUnbounded};
    // Student's quantile, to the first order. Events that no draw has shown are taken to differ
    // from the average by as much as the average itself.
    const double t = z * (1 + (z * z + 1) / 4 / static_cast<double>(clusters));
    const double half = t * std::sqrt(variance + unseen * std::pow(sum / count, 2)) / count;
    return {sum / count, sum / count - half, sum / count + half};
  }
  // Away from 0, this is the score interval for a sum of Poisson counts, which stays wide when a
  // stratum has shown nothing. When few clusters are left, what they hold is skewed too, for which
  // the last term is the Cornish-Fisher correction.
  const double outward = z * z / 2 * std::sqrt(unseen) +
                         z * std::sqrt(variance + z * z / 4 * unseen) +
                         (IsExact() ? 0 : z * z / 6 * event_sizes_[measure]);
  const double inward = z * std::sqrt(variance + overcounted);
  if (is_signed_[measure]) return {sum, sum - outward, sum + outward};
  return {sum, std::clamp(sum - inward, seen, std::max(seen, sum)), sum + outward};
}

Estimation::Estimate ClusterEstimation::Of(std::uint32_t group, std::uint32_t measure) const {
  const auto found = totals_.find({group, measure});
  return EstimateOf(found == totals_.end() ? no_totals_ : found->second, measure);
}

bool ClusterEstimation::HasSeenEnough() const {
  std::vector<std::set<std::uint32_t>> clusters(options_.is_average.size());
  for (const Stratum& stratum : strata_) {
    for (const Contribution& part : stratum.contributions) {
      if (part.sum != 0) clusters[part.measure].insert(part.row);
    }
  }
  return std::ranges::all_of(
      clusters, [](const auto& some) { return some.size() >= kFewestClustersWithEvents; });
}

ClusterEstimation::Shortfall ClusterEstimation::WorstShortfall() const {
  Shortfall worst;
  const auto consider = [&](double width, double allowed, const Totals& totals, std::uint32_t m) {
    if (width <= allowed) return;
    // Of intervals that cannot be compared yet, the first serves.
    const double excess = std::isfinite(width) ? width / allowed : kUnbounded;
    if (excess > worst.excess) worst = {excess, &totals, m};
  };
  const auto allowed_at = [&](double value) {
    return std::max(options_.absolute_error,
                    std::isfinite(value) ? options_.relative_error * std::abs(value) : 0);
  };
  std::vector<double> all_groups(options_.is_average.size());
  std::vector<bool> is_seen(options_.is_average.size());
  for (const auto& [key, totals] : totals_) {
    const auto [value, low, high] = EstimateOf(totals, key.second);
    consider(value.value_or(0) - low, allowed_at(low), totals, key.second);
    consider(high - value.value_or(0), allowed_at(high), totals, key.second);
    all_groups[key.second] += std::abs(value.value_or(0));
    is_seen[key.second] = true;
  }
  // A group that no draw has shown must be smaller than the error.
  for (std::uint32_t m = 0; m < is_seen.size(); ++m) {
    if (is_seen[m] && (!options_.has_groups || options_.is_average[m])) continue;
    const double allowed = options_.absolute_error > 0 ? options_.absolute_error
                                                       : options_.relative_error * all_groups[m];
    consider(EstimateOf(no_totals_, m).high, allowed, no_totals_, m);
  }
  return worst;
}

// The stratum whose next round narrows the interval the most for its cost.
std::size_t ClusterEstimation::BestStratumFor(const Shortfall& shortfall) const {
  const auto spread = [&](std::size_t stratum, std::size_t drawn) {
    const auto [variance, unseen] =
        SpreadOf(*shortfall.totals, shortfall.measure, stratum, static_cast<double>(drawn));
    return variance + quantile_ * quantile_ * unseen;
  };
  std::size_t best = 0;
  double best_gain = -1;
  for (std::size_t i = 0; i < strata_.size(); ++i) {
    const Stratum& stratum = strata_[i];
    if (stratum.is_exact()) continue;
    const std::size_t drawn = stratum.drawn();
    const std::size_t more = std::min(DrawsOfNextRound(drawn), stratum.undrawn.size());
    // To evaluate what the screen passed over costs several times what the screen did.
    constexpr std::size_t kScreensAnEvaluation = 4;
    const std::size_t work = more > 0 ? more : kScreensAnEvaluation * stratum.passed_over.size();
    const double cost = stratum.cost / static_cast<double>(drawn) * static_cast<double>(work);
    const double gain = (spread(i, drawn) - (more > 0 ? spread(i, drawn + more) : 0)) / cost;
    if (gain <= best_gain) continue;
    best = i;
    best_gain = gain;
  }
  return best;
}

}  // namespace viva
