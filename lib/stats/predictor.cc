#include "stats/predictor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stats/clue_fit.h"
#include "stats/link.h"

namespace viva {
namespace {

constexpr std::size_t kFewestJudges = 12;
constexpr std::size_t kMostJudges = 8192;

// A known row, seen from another: by how much its outcome exceeds what the clues say, and how far
// off it is. Where there is none, it is infinitely far.
struct Neighbour {
  float surprise = 0;
  float distance = INFINITY;
};

struct Judge {
  float surprise;
  Neighbour before;
  Neighbour after;
};

// The best linear guess of a surprise from those on either side, given its correlation with each,
// if surprises form a Markov chain.
float Interpolate(float before, float with_before, float after, float with_after) {
  const float both = with_before * with_after;
  return (before * (with_before - both * with_after) + after * (with_after - both * with_before)) /
         (1 - both * both);
}

// Surprises d rows apart have a correlation of strength * exp(-d / length).
struct Persistence {
  float length = 0;
  float strength = 0;
};

constexpr float kMostLengths = 8;  // Further apart, they have none to speak of.

float Correlation(float distance, float length) {
  return distance < kMostLengths * length ? std::exp(-distance / length) : 0;
}

// What best predicts each judge from its neighbours. It has no strength if chance would do as well.
Persistence FitPersistence(std::span<const Judge> judges, std::uint32_t size) {
  constexpr double kChance = 6;
  double total = 0;
  for (const Judge& judge : judges) total += double{judge.surprise} * judge.surprise;
  double best_gain = total * kChance / judges.size();
  Persistence best;
  for (std::uint32_t length = 2; length < std::min<std::uint32_t>(size, 1 << 16); length *= 2) {
    double products = 0;
    double squares = 0;
    for (const auto& [surprise, before, after] : judges) {
      const double guess = Interpolate(before.surprise, Correlation(before.distance, length),
                                       after.surprise, Correlation(after.distance, length));
      products += guess * surprise;
      squares += guess * guess;
    }
    if (!(products > 0 && squares > 0)) continue;
    const double strength = std::min(products / squares, 1.1);
    const double gain = strength * (2 * products - strength * squares);
    if (gain <= best_gain) continue;
    best_gain = gain;
    best = {static_cast<float>(length), static_cast<float>(strength)};
  }
  return best;
}

// The rows from `begin` up to `end` follow on from one another.
struct Stretch {
  std::uint32_t begin;
  std::uint32_t end;
};

Stretch StretchOf(const Population& population, std::uint32_t row) {
  const auto next = std::ranges::upper_bound(population.starts, row);
  return {next == population.starts.begin() ? 0 : next[-1],
          next == population.starts.end() ? population.size : std::min(*next, population.size)};
}

// Adds to the guess of each unknown row what the known rows on either side of it suggest.
void AddNeighbours(const Population& population, std::span<const float> outcomes,
                   Persistence persistence, std::span<float> guesses) {
  std::vector<float> correlations(static_cast<std::size_t>(kMostLengths * persistence.length) + 1);
  for (std::size_t distance = 0; distance < correlations.size(); ++distance)
    correlations[distance] = Correlation(distance, persistence.length);
  const auto correlation = [&](bool exists, std::size_t distance) {
    return exists && distance < correlations.size() ? correlations[distance] : 0;
  };
  const auto surprise = [&](bool exists, std::uint32_t row) {
    return exists ? persistence.strength * (outcomes[row] - guesses[row]) : 0;
  };
  for (std::uint32_t first = 0; first < population.size;) {
    const auto [begin, end] = StretchOf(population, first);
    for (; first < end; ++first) {
      std::uint32_t last = first;  // The gap is from `first` up to this.
      while (last < end && std::isnan(outcomes[last])) ++last;
      const float before = surprise(first > begin, first - 1);
      const float after = surprise(last < end, last);
      for (std::uint32_t row = first; row < last; ++row) {
        guesses[row] += Interpolate(before, correlation(first > begin, row - first + 1), after,
                                    correlation(last < end, last - row));
      }
      first = std::min(last, end - 1);
    }
  }
}

}  // namespace

std::vector<float> Predictor::Guess(std::span<const float> outcomes,
                                    std::span<const std::uint32_t> typical) {
  RowNumbers rows;
  std::vector<float> judged;
  for (std::size_t i = 0; i < typical.size(); i += typical.size() / kMostJudges + 1) {
    const std::uint32_t row = typical[i];
    if (std::isnan(outcomes[row])) continue;
    rows.push_back(row);
    judged.push_back(outcomes[row]);
  }
  if (rows.size() < kFewestJudges) return {};
  const auto [least, greatest] = std::ranges::minmax(judged);
  if (least == greatest) return {};

  if (typical.size() >= next_fit_) RefitClues(outcomes, typical);
  const auto score = [&](std::uint32_t row) { return scores_.empty() ? 0 : scores_[row]; };
  std::vector<float> scores;
  for (const std::uint32_t row : rows) scores.push_back(score(row));
  const Link link(scores, judged);

  const auto surprise = [&](std::uint32_t row) { return outcomes[row] - link(score(row)); };
  const auto nearest = [&](std::int64_t from, int step, std::int64_t stop) {
    for (std::int64_t row = from + step; row != stop; row += step) {
      if (!std::isnan(outcomes[row]))
        return Neighbour{surprise(row), static_cast<float>(std::abs(row - from))};
    }
    return Neighbour{};
  };
  std::vector<Judge> judges;
  for (const std::uint32_t row : rows) {
    const auto [begin, end] = StretchOf(*population_, row);
    judges.push_back(
        {surprise(row), nearest(row, -1, std::int64_t{begin} - 1), nearest(row, 1, end)});
  }
  const Persistence persistence = FitPersistence(judges, population_->size);
  if (link.explained() == 0 && persistence.strength == 0) return {};

  std::vector<float> guesses(outcomes.size(), link(0));
  if (link.explained() > 0) std::ranges::transform(scores_, guesses.begin(), link);
  if (persistence.strength > 0) AddNeighbours(*population_, outcomes, persistence, guesses);
  for (float& guess : guesses) guess = guess > least ? std::min(guess, greatest) : least;
  return guesses;
}

void Predictor::RefitClues(std::span<const float> outcomes,
                           std::span<const std::uint32_t> typical) {
  if (population_->clues.empty()) return;
  std::vector<Example> examples;
  for (std::uint32_t row = 0; row < outcomes.size(); ++row) {
    if (!std::isnan(outcomes[row])) examples.push_back({row, outcomes[row]});
  }
  scores_ = ScoreByClues(*population_, std::move(examples));
  next_fit_ = typical.size() * GrowthBetweenFits(*population_);
}

}  // namespace viva
