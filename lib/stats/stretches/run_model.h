#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "stats/population.h"
#include "stats/stretches/chance_class.h"
#include "stats/stretches/proxy_chances.h"

namespace viva {

// Predicts the rows from the proxy scores and the known rows around them, by a hidden Markov model.
// Within a stretch of rows that the scores rate alike, the state lasts until it is drawn afresh.
// From one stretch to the next, it changes only as often as their chances require.
class RunModel {
 public:
  // How the states behave. Busy stretches and idle ones each have their own.
  struct Persistence {
    double length = 0;   // The mean number of rows between fresh draws.
    double flicker = 0;  // The chance that a row has an outcome of its own, whatever the state.
  };

  struct Stretch {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    double chance = 0;  // The mean by the scores.
    bool is_busy = false;
    bool is_start = false;  // One of Population::starts.
  };

  // The population must outlive the model.
  explicit RunModel(const Population& population) : population_(population), proxies_(population) {}

  // Returns each row's class. The outcomes are in the order of their rows, and are not empty. It
  // takes two passes over the rows, and a few more whenever the outcomes have grown by a fifth.
  std::vector<ChanceClass> Predict(std::vector<KnownOutcome> outcomes);

  const ProxyChances& proxies() const { return proxies_; }
  std::span<const Stretch> stretches() const { return stretches_; }
  Persistence PersistenceIn(const Stretch& stretch) const { return persistence_[stretch.is_busy]; }
  // The correlation of the states on the two sides of the border between these.
  static double Correlation(const Stretch& earlier, const Stretch& later);

 private:
  using Persistences = std::array<Persistence, 2>;  // Idle, and busy.

  // The way from one known row to the next.
  struct Step {
    std::array<float, 2> rows{};  // In idle stretches, and in busy ones.
    float carried = 0;            // The share of a surprise that crosses the borders.
    float chance = 0;             // Of the stretch in which it ends.
    bool is_busy = false;
    bool is_hit = false;
  };

  void FindStretches();
  std::vector<Step> StepsOf(std::span<const KnownOutcome> outcomes) const;
  // Returns the log likelihood. It also sets the weights of the outcomes, if it is given those.
  static double Filter(std::span<const Step> steps, const Persistences& persistences,
                       std::span<KnownOutcome> outcomes);
  void FitPersistence(std::span<const Step> steps);
  template <bool kIsForward, typename Visit>
  void Pass(std::span<const KnownOutcome> outcomes, const Visit& visit) const;

  const Population& population_;
  ProxyChances proxies_;
  std::vector<Stretch> stretches_;
  Persistences persistence_{};
  std::size_t next_fit_ = 0;  // In outcomes.
};

}  // namespace viva
