#include "stats/stretches/proxy_chances.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "stats/features.h"
#include "stats/proxy_fit.h"
#include "stats/stretches/chance_class.h"
#include "stats/stretches/isotonic_chances.h"
#include "stats/stretches/rising_curve.h"

namespace viva {
namespace {

// How much lower another choice's log loss must be to replace one that is in use or trusted. Each
// change moves rows in or out of the selection, where they have yet to be audited.
constexpr double kLossToChange = 2;

// Describes a row by the log odds of its own chance, and by how those of the mean chance around it
// change as the radius grows.
class Surroundings {
 public:
  static constexpr std::array<std::uint32_t, 3> kRadii{2, 8, 32};
  using Terms = std::array<float, kRadii.size() + 2>;  // The last is 1.

  Surroundings(std::span<const std::uint16_t> levels, std::span<const float> chances)
      : levels_(levels), chances_(chances), sums_(levels.size() + 1) {
    for (std::size_t row = 0; row < levels.size(); ++row)
      sums_[row + 1] = sums_[row] + chances[levels[row]];
  }

  Terms TermsOf(std::size_t row) const {
    Terms terms{RoughLogOdds(chances_[levels_[row]])};
    float inner = terms[0];
    for (std::size_t i = 0; i < kRadii.size(); ++i) {
      const std::size_t begin = row - std::min<std::size_t>(row, kRadii[i]);
      const std::size_t end = std::min(row + kRadii[i] + 1, levels_.size());
      const float outer = RoughLogOdds(static_cast<float>(sums_[end] - sums_[begin]) /
                                       static_cast<float>(static_cast<int>(end - begin)));
      terms[i + 1] = outer - std::exchange(inner, outer);
    }
    terms.back() = 1;
    return terms;
  }

 private:
  // The bits of a float rise about as its logarithm does.
  static float RoughLogOdds(float chance) {
    chance = std::clamp(chance, kLeastChance, 1 - kLeastChance);
    const int steps = std::bit_cast<int>(chance) - std::bit_cast<int>(1 - chance);
    return static_cast<float>(steps) * 0x1p-23F * std::numbers::ln2_v<float>;
  }

  std::span<const std::uint16_t> levels_;
  std::span<const float> chances_;
  std::vector<double> sums_;
};

float LogOddsOf(const Surroundings::Terms& terms, const Surroundings::Terms& weights) {
  return std::inner_product(terms.begin(), terms.end(), weights.begin(), 0.0F);
}

// A logistic regression, by Newton steps on one weight at a time. Its prior ranks the rows beside a
// busy stretch above the other idle ones, before any of them has been tested.
Surroundings::Terms FitSurroundings(const Surroundings& surroundings,
                                    std::span<const KnownOutcome> outcomes) {
  constexpr Surroundings::Terms kUsual{1, 0.5F, 0.2F, 0.05F, 0};
  constexpr double kPenalty = 10;
  constexpr std::size_t kMostExamples = 4096;
  constexpr int kSweeps = 6;
  struct Example {
    Surroundings::Terms terms;
    KnownOutcome known;
  };
  std::vector<Example> examples;
  for (std::size_t i = 0; i < outcomes.size(); i += outcomes.size() / kMostExamples + 1)
    examples.push_back({surroundings.TermsOf(outcomes[i].row), outcomes[i]});
  Surroundings::Terms weights = kUsual;
  for (std::size_t step = 0; step < kSweeps * weights.size(); ++step) {
    const std::size_t i = step % weights.size();
    double slope = kPenalty * (kUsual[i] - weights[i]);
    double curvature = kPenalty;
    for (const auto& [terms, known] : examples) {
      const double chance = 1 / (1 + std::exp(-LogOddsOf(terms, weights)));
      slope += known.weight * terms[i] * (known.is_hit - chance);
      curvature += known.weight * terms[i] * terms[i] * chance * (1 - chance);
    }
    weights[i] += static_cast<float>(std::clamp(slope / curvature, -0.5, 0.5));
    // A higher score within any radius never makes a hit less likely.
    if (i + 1 == weights.size()) continue;
    weights[i] = std::clamp(weights[i], i + 2 < weights.size() ? weights[i + 1] : 0,
                            i > 0 ? weights[i - 1] : HUGE_VALF);
  }
  return weights;
}

template <typename Levels>
std::vector<Tally> RowsByLevel(const Levels& levels, std::size_t count) {
  std::vector<std::uint32_t> rows(count);
  for (const auto level : levels) ++rows[level];
  std::vector<Tally> tallies;
  for (const double some : rows) tallies.push_back({some});
  return tallies;
}

template <typename Levels>
std::vector<Tally> WithOutcomes(std::vector<Tally> tallies, const Levels& levels,
                                std::span<const KnownOutcome> outcomes) {
  for (const auto [row, is_hit, weight] : outcomes)
    (is_hit ? tallies[levels[row]].hits : tallies[levels[row]].misses) += weight;
  return tallies;
}

}  // namespace

ProxyChances::Score::Score(const ProxyScore& proxy, std::uint32_t size)
    : levels(size), is_trusted(proxy.trusted) {
  const Features features(proxy, size);
  for (std::uint32_t row = 0; row < size; ++row) levels[row] = features.LevelOf(proxy.values[row]);
  tallies = RowsByLevel(levels, Features::kLevels + 1);
}

ProxyChances::ProxyChances(const Population& population)
    : population_(population), levels_(population.size), chances_{0.5} {
  constexpr std::uint32_t kMostSampled = 16384;
  Random random(0);
  for (const ProxyScore& proxy : population.proxies) {
    if (proxy.width != 1) continue;
    Score score(proxy, population.size);
    for (std::uint32_t i = 0; i < std::min(population.size, kMostSampled); ++i) {
      const std::uint32_t row = population.size > kMostSampled ? random.Below(population.size) : i;
      if (score.levels[row] < Features::kLevels) score.sample.push_back(row);
    }
    std::ranges::stable_sort(score.sample, {},
                             [&](std::uint32_t row) { return score.levels[row]; });
    if (!score.sample.empty()) scores_.push_back(std::move(score));
  }
  scores_.emplace_back();
}

std::optional<std::uint32_t> ProxyChances::Explore(Random& random) const {
  constexpr std::size_t kTurnsOfTrusted = 8;
  std::vector<std::pair<const Score*, bool>> ends;
  for (const Score& score : std::span(scores_).first(scores_.size() - 1)) {
    ends.insert(ends.end(), score.is_trusted ? kTurnsOfTrusted : 1, {&score, true});
    ends.emplace_back(&score, false);
  }
  if (ends.empty()) return std::nullopt;
  const auto [score, is_high] = Draw(ends, random);
  // The hits may be any share of the rows, so each order of magnitude is as likely as the next.
  const auto size = static_cast<double>(score->sample.size());
  const double share = std::pow(std::min(size, 2048.0), -random.Fraction()) / 2;
  const auto depth = static_cast<std::size_t>(share * size);
  return score->sample[is_high ? score->sample.size() - 1 - depth : depth];
}

void ProxyChances::Fit(std::span<const KnownOutcome> outcomes) {
  if (outcomes.size() >= next_blend_) RefitBlend(outcomes);
  const std::vector<float> by_level = ChooseScore(outcomes);
  if (chosen_) return Smooth(outcomes, by_level);
  std::ranges::fill(levels_, 0);
  chances_ = {static_cast<float>(WithOutcomes({Tally()}, levels_, outcomes)[0].Chance())};
}

void ProxyChances::RefitBlend(std::span<const KnownOutcome> outcomes) {
  next_blend_ = outcomes.size() * GrowthBetweenFits(population_);
  const std::vector<ProxyScore>& proxies = population_.proxies;
  if (proxies.empty() || (proxies.size() == 1 && proxies[0].width == 1)) return;
  std::vector<TrainingExample> examples;
  for (const KnownOutcome& known : outcomes)
    examples.push_back({known.row, known.is_hit ? 1.0F : 0.0F});
  const ProxyScore blend{.values = ScoreByProxies(population_, std::move(examples))};
  scores_.back() = blend.values.empty() ? Score() : Score(blend, population_.size);
}

std::vector<float> ProxyChances::ChooseScore(std::span<const KnownOutcome> outcomes) {
  // The best of many steps fits better than one chance by luck alone.
  constexpr double kLossOfLuck = 5;
  const std::optional<std::size_t> before = std::exchange(chosen_, std::nullopt);
  double most_gain = kLossOfLuck;
  std::vector<Tally> best;
  bool is_best_inverted = false;
  for (std::size_t i = 0; i < scores_.size(); ++i) {
    const Score& score = scores_[i];
    if (score.levels.empty()) continue;
    std::vector<Tally> tallies = WithOutcomes(score.tallies, score.levels, outcomes);
    const std::span<Tally> scored = std::span(tallies).first(Features::kLevels);
    const double gain_by_step = LossOfOneChance(tallies) - LossOfOneChance({&tallies.back(), 1});
    for (const bool is_inverted : {false, true}) {
      if (is_inverted) std::ranges::reverse(scored);
      const double gain = gain_by_step - LossOfBestStep(scored) +
                          kLossToChange * ((before == i) + (score.is_trusted && !is_inverted));
      if (gain <= most_gain) continue;
      most_gain = gain;
      best = tallies;
      is_best_inverted = is_inverted;
      chosen_ = i;
    }
  }
  if (!chosen_) return {};
  const auto unscored = static_cast<float>(best.back().Chance());
  best.pop_back();
  std::vector<float> chances = FitRisingCurve(WithFewHitsWhereIdle(std::move(best)));
  if (is_best_inverted) std::ranges::reverse(chances);
  chances.push_back(unscored);
  return chances;
}

// Most tests lie near events. An isotonic fit keeps their hits from being ascribed to the far more
// numerous rows that are idle all around, as the floor of a curve would be.
void ProxyChances::Smooth(std::span<const KnownOutcome> outcomes, std::span<const float> by_level) {
  constexpr int kLevels = 256;
  constexpr float kLevelsPerLogOdds = 3;
  const Surroundings surroundings(scores_[*chosen_].levels, by_level);
  const Surroundings::Terms weights = FitSurroundings(surroundings, outcomes);
  for (std::uint32_t row = 0; row < population_.size; ++row) {
    const float level = LogOddsOf(surroundings.TermsOf(row), weights) * kLevelsPerLogOdds;
    levels_[row] =
        static_cast<std::uint8_t>(std::clamp<float>(level + kLevels / 2.0F, 0, kLevels - 1));
  }
  chances_ = FitIsotonicChances(
      WithFewHitsWhereIdle(WithOutcomes(RowsByLevel(levels_, kLevels), levels_, outcomes)));
}

}  // namespace viva
