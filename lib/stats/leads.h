#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "stats/ledger.h"
#include "stats/population.h"
#include "stats/ranking.h"

namespace viva {

// Suggests rows that are likely to be hits. It has several leads, each an order of the rows, and
// follows each while it pays. One that has gone cold gets a small share of the blind tries.
class Leads {
 public:
  enum class Scope : std::uint8_t {
    kLikely,      // The top of each trusted clue, and of a fit to all clues once that predicts.
    kEverything,  // Also both ends of each scalar clue, and rows just past the ends of runs.
  };

  // The population and the ledger must outlive it.
  Leads(const Population& population, const Ledger& ledger, Scope scope);

  // Comes before each round. It may refit the clues.
  void Review();
  // An available row, unless all leads are cold.
  std::optional<std::uint32_t> Next();
  // Takes back a suggestion that will not be tried.
  void Withdraw(std::uint32_t row);
  // Each outcome, after the ledger has it. A blind try is one that nothing suggested.
  void Learn(std::uint32_t row, bool was_blind);

  // Whether some clue has led to hits far more often than blind tries.
  bool HaveCluesPaid() const;

 private:
  struct Lead {
    Ranking ranking;
    std::deque<std::uint32_t> queue;  // These come before the ranking.
    RowNumbers put_off;               // Until the rows proposed near them are known.
    bool is_trusted = false;
    bool is_spent = false;  // For this round.
    double tries = 0;
    double hits = 0;
    double cold_tries = 0;  // Since the last hit.
    double blind_tries_at_hit = 0;
  };

  bool BeatsChance(const Lead& lead) const;
  double Patience(const Lead& lead) const;
  std::optional<std::uint32_t> Follow(Lead& lead);
  void LookPast(std::uint32_t miss);

  const Population& population_;
  const Ledger& ledger_;
  Scope scope_;
  std::vector<Lead> leads_;
  std::unordered_map<std::uint32_t, Lead*> suggested_;
  double blind_tries_ = 0;
  double blind_hits_ = 0;
  std::vector<float> scores_;  // Of the fit.
  std::size_t next_fit_ = 32;  // At so many known rows.
};

}  // namespace viva
