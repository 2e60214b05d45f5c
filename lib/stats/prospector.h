#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "stats/population.h"

namespace viva {

// Says where to look next for a run of hits that has not been found yet. It follows a clue while
// that pays, and else spreads out, with more tries where runs have turned up. In the end it
// proposes every row that is not known.
class Prospector {
 public:
  // The population must outlive it. Of rows that are as good, it takes those among `cheap`, which
  // are in order.
  Prospector(const Population& population, RowNumbers cheap, std::uint64_t seed);
  ~Prospector();

  // Any row's outcome, proposed or not, at any time.
  void Know(std::uint32_t row, bool hit);

  // So many rows that are not known, or all that are left. They must be known before the next call.
  RowNumbers Propose(std::size_t count);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace viva
