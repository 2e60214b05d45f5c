#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stats/population.h"
#include "stats/random.h"

namespace viva {

// An anytime-valid upper bound on the marked rows of every set at once, so that a set may be chosen
// after the draws. Each row is drawn at a rate of its own, with a stake of its own that it is not
// marked. A row's exposure is the sum of rate times stake over the rounds. With a chance of
// 1 - risk, the exposures of all marked rows never add up to more than log(1 / risk) plus the
// losses on the marked rows that were drawn.
class ExposureBound {
 public:
  enum class Role : std::uint8_t {
    kUnmarked,  // Known not to be marked.
    kMarked,    // Known to be marked.
    kCounted,   // Not known, and in the set.
    kOther,     // Not known, and not in the set.
  };

  ExposureBound(std::uint32_t size, double risk);

  // Draws the rows with a positive stake, which is below 1, so as to raise their exposures to
  // `level`, or only part of the way if that would take over `most` draws. The draws are spread
  // evenly over the rows. The stakes must not depend on the outcomes of these draws.
  RowNumbers Draw(std::span<const float> stakes, double level, double most, Random& random);
  // Makes the last draws count. Call it only once all of their outcomes are known.
  void Settle();

  float exposure(std::uint32_t row) const { return exposures_[row]; }
  // What the exposures of the marked rows that are not known add up to, at most.
  double Allowance(std::span<const Role> roles) const;
  // The most marked rows among the counted ones.
  double Most(std::span<const Role> roles) const;

 private:
  struct Bet {
    std::uint32_t row;
    float loss;  // If the row is marked.
  };

  double risk_;
  std::vector<float> exposures_;
  std::vector<Bet> bets_;
  std::vector<float> unsettled_exposures_;
  std::vector<Bet> unsettled_bets_;
};

}  // namespace viva
