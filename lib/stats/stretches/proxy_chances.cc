#include "stats/stretches/proxy_chances.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "stats/features.h"
#include "stats/proxy_fit.h"
#include "stats/stretches/isotonic_chances.h"

namespace viva {
namespace {

// How much lower another choice's log loss must be to replace one that is in use or trusted. Each
// change moves rows in or out of the selection, where they have yet to be audited.
constexpr double kLossToChange = 2;

// A row's score becomes a mix of its own and of the mean within a radius. A small share only ranks
// the rows beside a busy stretch above the other idle ones. A large one averages noise away.
struct Smoothing {
  std::uint32_t radius;
  float share;
};
constexpr std::array<Smoothing, 7> kSmoothings{
    {{0, 0}, {3, 0.2F}, {12, 0.2F}, {2, 0.9F}, {6, 0.9F}, {16, 0.9F}, {48, 0.9F}}};
constexpr int kSmoothedLevels = 256;

// The levels of a score from 0 to 1 are closest together at the ends.
std::uint8_t SmoothedLevel(float score) {
  const float from_end = std::max(std::min(score, 1 - score), 0.0F);
  const int steps = static_cast<int>(std::sqrt(2 * from_end) * (kSmoothedLevels / 2 - 0.01F));
  return score < 0.5F ? steps : kSmoothedLevels - 1 - steps;
}

std::vector<std::uint16_t> LevelsOfRows(const ProxyScore& proxy, std::uint32_t size) {
  const Features features(proxy, size);
  std::vector<std::uint16_t> levels(size);
  for (std::uint32_t row = 0; row < size; ++row) levels[row] = features.LevelOf(proxy.values[row]);
  return levels;
}

template <typename LevelOfRow>
std::vector<Tally> TallyByLevel(std::span<const KnownOutcome> outcomes, std::size_t levels,
                                const LevelOfRow& level_of) {
  std::vector<Tally> tallies(levels);
  for (const auto [row, is_hit, weight] : outcomes) {
    Tally& tally = tallies[level_of(row)];
    (is_hit ? tally.hits : tally.misses) += weight;
  }
  return tallies;
}

}  // namespace

ProxyChances::ProxyChances(const Population& population)
    : population_(population), levels_(population.size), chances_{0.5} {
  constexpr std::uint32_t kMostSampled = 16384;
  Random random(0);
  for (const ProxyScore& proxy : population.proxies) {
    if (proxy.width != 1) continue;
    Score score{LevelsOfRows(proxy, population.size), {}, proxy.trusted};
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
  chances_ = by_level;
}

void ProxyChances::RefitBlend(std::span<const KnownOutcome> outcomes) {
  next_blend_ = outcomes.size() * GrowthBetweenFits(population_);
  const std::vector<ProxyScore>& proxies = population_.proxies;
  if (proxies.empty() || (proxies.size() == 1 && proxies[0].width == 1)) return;
  std::vector<TrainingExample> examples;
  for (const KnownOutcome& known : outcomes)
    examples.push_back({known.row, known.is_hit ? 1.0F : 0.0F});
  const ProxyScore blend{.values = ScoreByProxies(population_, std::move(examples))};
  scores_.back().levels.clear();
  if (!blend.values.empty()) scores_.back().levels = LevelsOfRows(blend, population_.size);
}

std::vector<float> ProxyChances::ChooseScore(std::span<const KnownOutcome> outcomes) {
  IsotonicChances best =
      FitIsotonicChances(TallyByLevel(outcomes, 1, [](std::uint32_t) { return 0; }));
  const float overall = best.chances[0];
  best.loss -= kLossToChange;
  const std::optional<std::size_t> before = std::exchange(chosen_, std::nullopt);
  for (std::size_t i = 0; i < scores_.size(); ++i) {
    const Score& score = scores_[i];
    if (score.levels.empty()) continue;
    std::vector<Tally> tallies = TallyByLevel(outcomes, Features::kLevels + 1,
                                              [&](std::uint32_t row) { return score.levels[row]; });
    const Tally unscored = tallies.back();
    tallies.pop_back();
    for (const bool is_inverted : {false, true}) {
      if (is_inverted) std::ranges::reverse(tallies);
      IsotonicChances fit = FitIsotonicChances(tallies);
      if (is_inverted) std::ranges::reverse(fit.chances);
      fit.chances.push_back(
          static_cast<float>((unscored.hits + overall) / (unscored.hits + unscored.misses + 1)));
      fit.loss += FitIsotonicChances({&unscored, 1}).loss -
                  kLossToChange * ((before == i) + (score.is_trusted && !is_inverted));
      if (fit.loss >= best.loss) continue;
      best = std::move(fit);
      chosen_ = i;
    }
  }
  return best.chances;
}

void ProxyChances::Smooth(std::span<const KnownOutcome> outcomes, std::span<const float> by_level) {
  const std::vector<std::uint16_t>& own = scores_[*chosen_].levels;
  const auto [least, most] = std::ranges::minmax(by_level);
  std::vector<float> scaled;
  for (const float chance : by_level)
    scaled.push_back(most > least ? (chance - least) / (most - least) : 0);
  const std::uint32_t size = population_.size;
  std::vector<double> sums(size + std::size_t{1});
  for (std::uint32_t row = 0; row < size; ++row) sums[row + 1] = sums[row] + scaled[own[row]];
  const auto level_of = [&](std::uint32_t row, Smoothing smoothing) {
    const std::uint32_t begin = row - std::min(row, smoothing.radius);
    const std::uint32_t end = row + std::min(size - row, smoothing.radius + 1);
    const float mean =
        static_cast<float>(sums[end] - sums[begin]) / static_cast<float>(end - begin);
    return SmoothedLevel(std::lerp(scaled[own[row]], mean, smoothing.share));
  };

  IsotonicChances best{.loss = HUGE_VAL};
  for (std::size_t i = 0, before = smoothing_; i < kSmoothings.size(); ++i) {
    IsotonicChances fit =
        FitIsotonicChances(TallyByLevel(outcomes, kSmoothedLevels, [&](std::uint32_t row) {
          return level_of(row, kSmoothings[i]);
        }));
    if (i == before) fit.loss -= kLossToChange;
    if (fit.loss >= best.loss) continue;
    best = std::move(fit);
    smoothing_ = i;
  }
  chances_ = std::move(best.chances);
  const Smoothing smoothing = kSmoothings[smoothing_];
  for (std::uint32_t row = 0; row < size; ++row) levels_[row] = level_of(row, smoothing);
}

}  // namespace viva
