#include "stats/stretches/run_model.h"

#include <algorithm>
#include <cmath>

namespace viva {
namespace {

double ChanceInRange(double chance) {
  return std::clamp<double>(chance, kLeastChance, 1 - kLeastChance);
}

// A surprise is by how much the belief in a hit exceeds the stretch's chance. This share of it
// remains where the chance changes, if as few states change as can.
double ShareCarried(double from, double to) { return std::min(to / from, (1 - to) / (1 - from)); }

// What an outcome makes of a belief that the state is a hit.
struct Update {
  Update(double before, bool is_hit, double chance, double flicker) {
    const double by_flicker = flicker * (is_hit ? chance : 1 - chance);
    const double if_hit = before * (by_flicker + (is_hit ? 1 - flicker : 0));
    likelihood = if_hit + (1 - before) * (by_flicker + (is_hit ? 0 : 1 - flicker));
    belief = if_hit / likelihood;
  }

  double likelihood;
  double belief;
};

}  // namespace

double RunModel::Correlation(const Stretch& earlier, const Stretch& later) {
  if (later.is_start) return 0;
  return std::sqrt(ShareCarried(earlier.chance, later.chance) *
                   ShareCarried(later.chance, earlier.chance));
}

// A stretch ends where its chances would differ too much, on a scale on which a difference is
// equally telling everywhere.
void RunModel::FindStretches() {
  constexpr float kWidestAngle = 0.17F;
  constexpr double kLeastBusy = 0.2;
  const std::span<const std::uint8_t> levels = proxies_.levels();
  const std::span<const float> chances = proxies_.chances();
  std::vector<float> angles;
  for (const float chance : chances) angles.push_back(std::asin(std::sqrt(chance)));
  stretches_.clear();
  auto start = population_.starts.begin();
  for (std::uint32_t row = 0; row < population_.size;) {
    Stretch stretch{.begin = row, .is_start = row == 0};
    for (; start != population_.starts.end() && *start <= row; ++start) stretch.is_start = true;
    const std::uint32_t end =
        start == population_.starts.end() ? population_.size : std::min(*start, population_.size);
    double sum = 0;
    for (float least = angles[levels[row]], most = least; row < end; ++row) {
      least = std::min(least, angles[levels[row]]);
      most = std::max(most, angles[levels[row]]);
      if (most - least > kWidestAngle) break;
      sum += chances[levels[row]];
    }
    stretch.end = row;
    stretch.chance = ChanceInRange(sum / (row - stretch.begin));
    stretch.is_busy = stretch.chance > kLeastBusy;
    stretches_.push_back(stretch);
  }
}

std::vector<RunModel::Step> RunModel::StepsOf(std::span<const KnownOutcome> outcomes) const {
  std::vector<Step> steps;
  auto stretch = stretches_.begin();
  std::uint32_t row = 0;
  for (const KnownOutcome& known : outcomes) {
    Step step{.carried = 1, .is_hit = known.is_hit};
    for (; stretch->end <= known.row; ++stretch) {
      step.rows[stretch->is_busy] += static_cast<float>(stretch->end - row);
      row = stretch->end;
      const double share =
          stretch[1].is_start ? 0 : ShareCarried(stretch->chance, stretch[1].chance);
      step.carried = step.carried > kLeastChance ? step.carried * static_cast<float>(share) : 0;
    }
    step.rows[stretch->is_busy] += static_cast<float>(known.row - row);
    row = known.row;
    step.chance = static_cast<float>(stretch->chance);
    step.is_busy = stretch->is_busy;
    steps.push_back(step);
  }
  return steps;
}

// An outcome's weight is the chance that it was drawn afresh since the known row before. So the
// many rows that are tested around one event count about as one in learning what the scores mean.
double RunModel::Filter(std::span<const Step> steps, const Persistences& persistences,
                        std::span<KnownOutcome> outcomes) {
  double log_likelihood = 0;
  double surprise = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const double chance = step.chance;
    const double flicker = persistences[step.is_busy].flicker;
    const double kept = step.carried * std::exp(-step.rows[0] / persistences[0].length -
                                                step.rows[1] / persistences[1].length);
    const Update update(std::clamp(chance + kept * surprise, 0.0, 1.0), step.is_hit, chance,
                        flicker);
    log_likelihood += std::log(update.likelihood);
    surprise = update.belief - chance;
    if (outcomes.empty()) continue;
    const double afresh = (1 - kept * (1 - flicker)) * (step.is_hit ? chance : 1 - chance);
    outcomes[i].weight = static_cast<float>(std::min(afresh / update.likelihood, 1.0));
  }
  return log_likelihood;
}

// Climbs to the likeliest persistence. Until the outcomes say otherwise, events that the scores
// miss are as long as the busy spans, and a busy span is all one event or none.
void RunModel::FitPersistence(std::span<const Step> steps) {
  constexpr double kUsualLength = 24;
  constexpr double kUsualFlicker = 0.03;
  double busy_rows = kUsualLength;
  double spans = 1;
  for (std::size_t i = 0; proxies_.is_informed() && i < stretches_.size(); ++i) {
    const Stretch& stretch = stretches_[i];
    if (!stretch.is_busy) continue;
    busy_rows += stretch.end - stretch.begin;
    spans += stretch.is_start || !stretches_[i - 1].is_busy;
  }
  const Persistences usual{
      {{busy_rows / spans, kUsualFlicker}, {8 * busy_rows / spans, kUsualFlicker}}};
  const auto log_posterior = [&](const Persistences& persistences) {
    double sum = Filter(steps, persistences, {});
    for (std::size_t i = 0; i < usual.size(); ++i) {
      sum -= std::pow(std::log(persistences[i].length / usual[i].length), 2) / 3 +
             std::pow(std::log(persistences[i].flicker / usual[i].flicker), 2) / 6;
    }
    return sum;
  };

  if (persistence_[0].length == 0) persistence_ = usual;
  double best = log_posterior(persistence_);
  const auto climb = [&](double& value, double factor, double least, double most) {
    for (const double step : {factor, 1 / factor}) {
      const double from = value;
      double reached = value;
      while ((value *= step) >= least && value <= most) {
        const double tried = log_posterior(persistence_);
        if (!(tried > best)) break;
        best = tried;
        reached = value;
      }
      value = reached;
      if (reached != from) return;
    }
  };
  for (Persistence& persistence : persistence_) {
    climb(persistence.length, 1.5, 0.2, HUGE_VAL);
    climb(persistence.flicker, 2, 0.001, 1);
  }
}

// Visits each row, with its stretch and the belief in a hit from the known rows on one side of it.
template <bool kIsForward, typename Visit>
void RunModel::Pass(std::span<const KnownOutcome> outcomes, const Visit& visit) const {
  const auto nth = [](const auto& items, std::size_t i) -> const auto& {
    return items[kIsForward ? i : items.size() - 1 - i];
  };
  std::size_t passed = 0;
  double surprise = 0;
  for (std::size_t i = 0; i < stretches_.size(); ++i) {
    const Stretch& stretch = nth(stretches_, i);
    if (i > 0) {
      const Stretch& last = nth(stretches_, i - 1);
      const bool is_cut = (kIsForward ? stretch : last).is_start;
      surprise *= is_cut ? 0 : ShareCarried(last.chance, stretch.chance);
    }
    const auto [length, flicker] = PersistenceIn(stretch);
    const double kept = std::exp(-1 / length);
    for (std::uint32_t k = 0; k < stretch.end - stretch.begin; ++k) {
      const std::uint32_t row = kIsForward ? stretch.begin + k : stretch.end - 1 - k;
      // Arithmetic on the tiniest numbers is slow.
      surprise = std::abs(surprise) > 1e-12 ? surprise * kept : 0;
      const double belief = std::clamp(stretch.chance + surprise, 1e-9, 1 - 1e-9);
      visit(row, stretch, belief);
      if (passed == outcomes.size() || nth(outcomes, passed).row != row) continue;
      const bool is_hit = nth(outcomes, passed++).is_hit;
      surprise = Update(belief, is_hit, stretch.chance, flicker).belief - stretch.chance;
    }
  }
}

std::vector<ChanceClass> RunModel::Predict(std::vector<KnownOutcome> outcomes) {
  if (outcomes.size() >= next_fit_) {
    next_fit_ = outcomes.size() + outcomes.size() / 5;
    if (!stretches_.empty()) Filter(StepsOf(outcomes), persistence_, outcomes);
    proxies_.Fit(outcomes);
    FindStretches();
    FitPersistence(StepsOf(outcomes));
  }

  // Each side multiplies the odds of the row's own score by as much as it does the stretch's.
  std::vector<float> odds_from_before(population_.size);
  Pass<true>(outcomes, [&](std::uint32_t row, const Stretch& /*stretch*/, double belief) {
    odds_from_before[row] = static_cast<float>(belief / (1 - belief));
  });
  const std::span<const std::uint8_t> levels = proxies_.levels();
  const std::span<const float> chances = proxies_.chances();
  std::vector<ChanceClass> classes(population_.size);
  Pass<false>(outcomes, [&](std::uint32_t row, const Stretch& stretch, double belief) {
    const double own = ChanceInRange(chances[levels[row]]);
    const double hit =
        own * belief * odds_from_before[row] * (1 - stretch.chance) * (1 - stretch.chance);
    const double miss = (1 - own) * (1 - belief) * stretch.chance * stretch.chance;
    const double flicker = PersistenceIn(stretch).flicker;
    classes[row] = ClassOfChance((1 - flicker) * hit / (hit + miss) + flicker * own);
  });
  return classes;
}

}  // namespace viva
