#include "stats/leads.h"

#include <algorithm>
#include <utility>

#include "stats/clue_fit.h"

namespace viva {
namespace {

// The places of the two leads that are not a clue's own.
constexpr std::size_t kFitted = 0;
constexpr std::size_t kPastEnds = 1;

}  // namespace

Leads::Leads(const Population& population, const Ledger& ledger, Scope scope)
    : population_(population), ledger_(ledger), scope_(scope), leads_(2) {
  for (const Clue& clue : population.clues) {
    if (clue.width != 1) continue;
    if (clue.trusted || scope == Scope::kEverything)
      leads_.push_back({.ranking = Ranking(clue.values, true), .is_trusted = clue.trusted});
    if (scope == Scope::kEverything) leads_.push_back({.ranking = Ranking(clue.values, false)});
  }
}

void Leads::Review() {
  for (Lead& lead : leads_) {
    lead.queue.insert(lead.queue.begin(), lead.put_off.begin(), lead.put_off.end());
    lead.put_off.clear();
    lead.is_spent = false;
  }
  if (population_.clues.empty() || ledger_.known() < next_fit_ || ledger_.runs() < 2) return;
  next_fit_ = ledger_.known() * GrowthBetweenFits(population_);
  std::vector<Example> examples;
  for (std::uint32_t row = 0; row < ledger_.size(); ++row) {
    if (ledger_.IsKnown(row)) examples.push_back({row, ledger_[row] == Mark::kHit ? 1.0F : 0.0F});
  }
  scores_ = ScoreByClues(population_, std::move(examples));
  Lead& lead = leads_[kFitted];
  lead.ranking = Ranking(scores_, true);
  lead.queue.clear();
  lead.cold_tries /= 2;
}

std::optional<std::uint32_t> Leads::Next() {
  const auto promise = [](const Lead& lead) {
    return (lead.hits + (lead.is_trusted ? 16 : 1)) / (lead.tries + 1) / (lead.cold_tries + 8);
  };
  while (true) {
    Lead* best = nullptr;
    for (Lead& lead : leads_) {
      if (lead.is_spent || lead.cold_tries >= Patience(lead)) continue;
      if (!best || promise(lead) > promise(*best)) best = &lead;
    }
    if (!best) return std::nullopt;
    if (const auto row = Follow(*best)) {
      ++best->tries;
      ++best->cold_tries;
      suggested_[*row] = best;
      return row;
    }
    best->is_spent = true;
  }
}

void Leads::Withdraw(std::uint32_t row) {
  Lead& lead = *suggested_.extract(row).mapped();
  --lead.tries;
  --lead.cold_tries;
}

void Leads::Learn(std::uint32_t row, bool was_blind) {
  const bool hit = ledger_[row] == Mark::kHit;
  blind_tries_ += was_blind;
  blind_hits_ += was_blind && hit;
  if (const auto suggestion = suggested_.extract(row); suggestion && hit) {
    Lead& lead = *suggestion.mapped();
    ++lead.hits;
    lead.cold_tries = 0;
    lead.blind_tries_at_hit = blind_tries_;
  }
  if (!hit && scope_ == Scope::kEverything) LookPast(row);
}

bool Leads::HaveCluesPaid() const {
  return std::ranges::any_of(leads_, [&](const Lead& lead) {
    return &lead != &leads_[kPastEnds] && lead.hits > 2 && BeatsChance(lead);
  });
}

bool Leads::BeatsChance(const Lead& lead) const {
  const double blind_rate = (blind_hits_ + 0.5) / (blind_tries_ + 50);
  return lead.hits + (lead.is_trusted ? 2 : 0) > 2 * blind_rate * lead.tries + 1;
}

// How many tries in a row a lead may miss.
double Leads::Patience(const Lead& lead) const {
  const double blind_tries = blind_tries_ - lead.blind_tries_at_hit;
  if (BeatsChance(lead)) return 32 + blind_tries / 16;
  return 8 + blind_tries / (16.0 * leads_.size());
}

// Where runs are long, a row would only repeat the outcome of one close by. Until one is found,
// they are taken to be long.
std::optional<std::uint32_t> Leads::Follow(Lead& lead) {
  constexpr std::uint32_t kLongestRun = 192;
  constexpr std::size_t kMostPutOff = 8192;
  const std::uint32_t usual_run =
      ledger_.runs() > 0 ? ledger_.hits() / ledger_.runs() : ledger_.size() / 32 + 1;
  const std::uint32_t reach =
      &lead == &leads_[kPastEnds] ? 0 : std::min(usual_run, kLongestRun) - 1;
  // So many blind tries leave no row that is far from a miss.
  if (blind_tries_ * reach > 8.0 * ledger_.size()) return std::nullopt;
  while (true) {
    const auto row = lead.queue.empty() ? lead.ranking.Next() : lead.queue.front();
    if (!row) return std::nullopt;
    if (!lead.queue.empty()) lead.queue.pop_front();
    if (ledger_[*row] != Mark::kUnknown || ledger_.IsNear(*row, Mark::kMiss, reach / 4)) continue;
    if (!ledger_.IsNear(*row, Mark::kProposed, reach)) return row;
    lead.put_off.push_back(*row);
    if (lead.put_off.size() >= kMostPutOff) return std::nullopt;
  }
}

// A model that flickers breaks one event into several runs.
void Leads::LookPast(std::uint32_t miss) {
  for (const int side : {-1, 1}) {
    const auto behind = ledger_.Beside(miss, -side);
    if (!behind || ledger_[*behind] != Mark::kHit) continue;
    std::optional<std::uint32_t> row = miss;
    for (int distance = 1; distance <= 4 && (row = ledger_.Beside(*row, side)); ++distance) {
      if (distance == 1 || distance == 4) leads_[kPastEnds].queue.push_back(*row);
    }
  }
}

}  // namespace viva
