#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stats/population.h"
#include "stats/random.h"
#include "stats/stretches/tally.h"

namespace viva {

struct KnownOutcome {
  std::uint32_t row = 0;
  bool is_hit = false;
  float weight = 1;  // Below 1 where it mostly repeats the outcome of a row close by.
};

// Each row's chance of a hit by the proxy scores alone. It takes the score that predicts best, in
// either direction, or a fit to all of them. It then mixes in the scores of the rows around, which
// averages noise away and learns how far events reach beyond the busy rows.
class ProxyChances {
 public:
  // The population must outlive this.
  explicit ProxyChances(const Population& population);

  // A row from either end of a score's order, for finding out what that end holds. The higher end
  // of a trusted score is the likeliest. There is none without a scalar score.
  std::optional<std::uint32_t> Explore(Random& random) const;

  // Takes a few passes over the rows. The outcomes are not empty.
  void Fit(std::span<const KnownOutcome> outcomes);

  // A row's chance is that of its level.
  std::span<const std::uint8_t> levels() const { return levels_; }
  std::span<const float> chances() const { return chances_; }
  bool is_informed() const { return chosen_.has_value(); }  // Some score beats none.

 private:
  struct Score {
    Score() = default;
    Score(const ProxyScore& proxy, std::uint32_t size);

    std::vector<std::uint16_t> levels;  // By row, as Features gives them.
    std::vector<Tally> tallies;         // By level, without outcomes.
    RowNumbers sample;                  // In the order of their levels.
    bool is_trusted = false;
  };

  void RefitBlend(std::span<const KnownOutcome> outcomes);
  // Returns the chance at each level of the score chosen, if any is.
  std::vector<float> ChooseScore(std::span<const KnownOutcome> outcomes);
  void Smooth(std::span<const KnownOutcome> outcomes, std::span<const float> by_level);

  const Population& population_;
  std::vector<Score> scores_;  // The scalar ones, and last the blend, which may have no levels.
  std::size_t next_blend_ = 48;
  std::optional<std::size_t> chosen_;
  std::vector<std::uint8_t> levels_;
  std::vector<float> chances_;
};

}  // namespace viva
