#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "stats/outcome_table.h"
#include "stats/population.h"
#include "stats/ranking.h"

namespace viva {

// Suggests rows that are likely to be hits. It keeps several rankings of the rows, and follows each
// while it yields hits. A ranking that keeps missing is retried at a small fraction of the rate of
// the unguided tries, which are those that the caller makes without a suggestion.
class RankedSearch {
 public:
  enum class Scope : std::uint8_t {
    kLikely,      // The top of each trusted proxy score, and of a fit to all of them.
    kEverything,  // Also both ends of each scalar proxy, and rows just past the ends of runs.
  };

  // `population` and `outcomes` must outlive the search.
  RankedSearch(const Population& population, const OutcomeTable& outcomes, Scope scope);

  // Call before each round. May refit the proxy scores.
  void BeginRound();
  // An available row, or none if every ranking has missed too often.
  std::optional<std::uint32_t> Next();
  // Call for each outcome, once the outcome table has it.
  void Learn(std::uint32_t row, bool was_unguided);

 private:
  struct RankingState {
    Ranking order;
    std::deque<std::uint32_t> queue;  // Rows to suggest before those of `order`.
    RowNumbers deferred;              // Rows that wait for the outcomes of proposed rows near them.
    bool is_trusted = false;
    bool is_exhausted = false;  // For this round.
    double tries = 0;
    double hits = 0;
    double misses_in_a_row = 0;  // Since the last hit.
    double unguided_tries_at_hit = 0;
  };

  bool BeatsChance(const RankingState& ranking) const;
  double MissLimit(const RankingState& ranking) const;
  std::optional<std::uint32_t> Follow(RankingState& ranking);
  void QueuePastRunEnd(std::uint32_t miss);

  const Population& population_;
  const OutcomeTable& outcomes_;
  Scope scope_;
  std::vector<RankingState> rankings_;
  std::unordered_map<std::uint32_t, RankingState*> suggested_;
  double unguided_tries_ = 0;
  double unguided_hits_ = 0;
  std::vector<float> scores_;  // The fit's score of each row.
  std::size_t next_fit_ = 32;  // In known rows.
};

}  // namespace viva
