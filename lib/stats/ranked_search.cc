#include "stats/ranked_search.h"

#include <algorithm>
#include <utility>

#include "stats/proxy_fit.h"

namespace viva {
namespace {

// The places of the two rankings that do not come from a single proxy score.
constexpr std::size_t kFitted = 0;
constexpr std::size_t kPastEnds = 1;

}  // namespace

RankedSearch::RankedSearch(const Population& population, const OutcomeTable& outcomes, Scope scope)
    : population_(population), outcomes_(outcomes), scope_(scope), rankings_(2) {
  for (const ProxyScore& proxy : population.proxies) {
    if (proxy.width != 1) continue;
    if (proxy.trusted || scope == Scope::kEverything)
      rankings_.push_back({.order = Ranking(proxy.values, true), .is_trusted = proxy.trusted});
    if (scope == Scope::kEverything) rankings_.push_back({.order = Ranking(proxy.values, false)});
  }
}

void RankedSearch::BeginRound() {
  for (RankingState& ranking : rankings_) {
    ranking.queue.insert(ranking.queue.begin(), ranking.deferred.begin(), ranking.deferred.end());
    ranking.deferred.clear();
    ranking.is_exhausted = false;
  }
  if (population_.proxies.empty() || outcomes_.known() < next_fit_ || outcomes_.runs() < 2) return;
  next_fit_ = outcomes_.known() * GrowthBetweenFits(population_);
  std::vector<TrainingExample> examples;
  for (std::uint32_t row = 0; row < outcomes_.size(); ++row) {
    if (outcomes_.IsKnown(row))
      examples.push_back({row, outcomes_[row] == RowState::kHit ? 1.0F : 0.0F});
  }
  scores_ = ScoreByProxies(population_, std::move(examples));
  RankingState& ranking = rankings_[kFitted];
  ranking.order = Ranking(scores_, true);
  ranking.queue.clear();
  ranking.misses_in_a_row /= 2;
}

std::optional<std::uint32_t> RankedSearch::Next() {
  const auto priority = [](const RankingState& ranking) {
    return (ranking.hits + (ranking.is_trusted ? 16 : 1)) / (ranking.tries + 1) /
           (ranking.misses_in_a_row + 8);
  };
  while (true) {
    RankingState* best = nullptr;
    for (RankingState& ranking : rankings_) {
      if (ranking.is_exhausted || ranking.misses_in_a_row >= MissLimit(ranking)) continue;
      if (!best || priority(ranking) > priority(*best)) best = &ranking;
    }
    if (!best) return std::nullopt;
    if (const auto row = Follow(*best)) {
      ++best->tries;
      ++best->misses_in_a_row;
      suggested_[*row] = best;
      return row;
    }
    best->is_exhausted = true;
  }
}

void RankedSearch::Learn(std::uint32_t row, bool was_unguided) {
  const bool hit = outcomes_[row] == RowState::kHit;
  unguided_tries_ += was_unguided;
  unguided_hits_ += was_unguided && hit;
  if (const auto suggestion = suggested_.extract(row); suggestion && hit) {
    RankingState& ranking = *suggestion.mapped();
    ++ranking.hits;
    ranking.misses_in_a_row = 0;
    ranking.unguided_tries_at_hit = unguided_tries_;
  }
  if (!hit && scope_ == Scope::kEverything) QueuePastRunEnd(row);
}

bool RankedSearch::BeatsChance(const RankingState& ranking) const {
  const double unguided_rate = (unguided_hits_ + 0.5) / (unguided_tries_ + 50);
  return ranking.hits + (ranking.is_trusted ? 2 : 0) > 2 * unguided_rate * ranking.tries + 1;
}

// How many tries in a row a ranking may miss before it is set aside.
double RankedSearch::MissLimit(const RankingState& ranking) const {
  const double unguided_tries = unguided_tries_ - ranking.unguided_tries_at_hit;
  if (BeatsChance(ranking)) return 32 + unguided_tries / 16;
  return 8 + unguided_tries / (16.0 * rankings_.size());
}

// Skips rows near a miss and defers rows near a proposed one, since within a run they would repeat
// that outcome. Until a run is found, runs are assumed to be long.
std::optional<std::uint32_t> RankedSearch::Follow(RankingState& ranking) {
  constexpr std::uint32_t kLongestRun = 192;
  constexpr std::size_t kMostDeferred = 8192;
  const std::uint32_t usual_run =
      outcomes_.runs() > 0 ? outcomes_.hits() / outcomes_.runs() : outcomes_.size() / 32 + 1;
  const std::uint32_t reach =
      &ranking == &rankings_[kPastEnds] ? 0 : std::min(usual_run, kLongestRun) - 1;
  // After so many unguided tries, every row is near a miss.
  if (unguided_tries_ * reach > 8.0 * outcomes_.size()) return std::nullopt;
  while (true) {
    const auto row = ranking.queue.empty() ? ranking.order.Next() : ranking.queue.front();
    if (!row) return std::nullopt;
    if (!ranking.queue.empty()) ranking.queue.pop_front();
    if (outcomes_[*row] != RowState::kUnknown || outcomes_.IsNear(*row, RowState::kMiss, reach / 4))
      continue;
    if (!outcomes_.IsNear(*row, RowState::kProposed, reach)) return row;
    ranking.deferred.push_back(*row);
    if (ranking.deferred.size() >= kMostDeferred) return std::nullopt;
  }
}

// Queues rows just past the end of a run, since a flickering model breaks one event into several.
void RankedSearch::QueuePastRunEnd(std::uint32_t miss) {
  for (const int side : {-1, 1}) {
    const auto behind = outcomes_.Beside(miss, -side);
    if (!behind || outcomes_[*behind] != RowState::kHit) continue;
    std::optional<std::uint32_t> row = miss;
    for (int distance = 1; distance <= 4 && (row = outcomes_.Beside(*row, side)); ++distance) {
      if (distance == 1 || distance == 4) rankings_[kPastEnds].queue.push_back(*row);
    }
  }
}

}  // namespace viva
