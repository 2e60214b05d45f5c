#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "stats/population.h"

namespace viva {

// Orders the rows for LIMIT, so that new runs of hits are found early. It follows proxy scores
// while they yield hits, and otherwise spreads its tries, favouring the regions where runs have
// turned up. In the end it proposes every unknown row.
class LimitSampler {
 public:
  // `population` must outlive the sampler. Among equally good rows it prefers the `cheap` ones,
  // which are sorted.
  LimitSampler(const Population& population, RowNumbers cheap, std::uint64_t seed);
  ~LimitSampler();

  // Records any row's outcome, proposed or not, at any time.
  void Know(std::uint32_t row, bool hit);

  // `count` unknown rows, or all that are left. Their outcomes must be known before the next call.
  RowNumbers Propose(std::size_t count);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace viva
