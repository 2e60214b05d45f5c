#include "stats/predictor.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stats/calibration_curve.h"
#include "stats/proxy_fit.h"

namespace viva {
namespace {

constexpr std::size_t kFewestValidated = 12;
constexpr std::size_t kMostValidated = 8192;

// The nearest known row on one side: by how much its outcome exceeds what the proxy scores predict,
// and how far off it is. Where there is none, the distance is infinite.
struct Neighbour {
  float residual = 0;
  float distance = INFINITY;
};

struct ValidationRow {
  float residual;
  Neighbour before;
  Neighbour after;
};

// The best linear prediction of a residual from those on either side, given its correlation with
// each, if residuals form a Markov chain.
float Interpolate(float before, float with_before, float after, float with_after) {
  const float both = with_before * with_after;
  return (before * (with_before - both * with_after) + after * (with_after - both * with_before)) /
         (1 - both * both);
}

// Residuals d rows apart have a correlation of strength * exp(-d / length).
struct Autocorrelation {
  float length = 0;
  float strength = 0;
};

constexpr float kMostLengths = 8;  // Beyond so many lengths, the correlation is negligible.

float Correlation(float distance, float length) {
  return distance < kMostLengths * length ? std::exp(-distance / length) : 0;
}

// The autocorrelation that best predicts each validation row from its neighbours. Its strength is 0
// if chance would do as well.
Autocorrelation FitAutocorrelation(std::span<const ValidationRow> validation, std::uint32_t size) {
  constexpr double kChance = 6;
  double total = 0;
  for (const ValidationRow& held_out : validation)
    total += double{held_out.residual} * held_out.residual;
  double best_gain = total * kChance / validation.size();
  Autocorrelation best;
  for (std::uint32_t length = 2; length < std::min<std::uint32_t>(size, 1 << 16); length *= 2) {
    double products = 0;
    double squares = 0;
    for (const auto& [residual, before, after] : validation) {
      const double prediction = Interpolate(before.residual, Correlation(before.distance, length),
                                            after.residual, Correlation(after.distance, length));
      products += prediction * residual;
      squares += prediction * prediction;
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
struct RowInterval {
  std::uint32_t begin;
  std::uint32_t end;
};

RowInterval IntervalOf(const Population& population, std::uint32_t row) {
  const auto next = std::ranges::upper_bound(population.starts, row);
  return {next == population.starts.begin() ? 0 : next[-1],
          next == population.starts.end() ? population.size : std::min(*next, population.size)};
}

// Adds to the prediction of each unknown row what the known rows on either side of it suggest.
void AddNeighbours(const Population& population, std::span<const float> outcomes,
                   Autocorrelation autocorrelation, std::span<float> predictions) {
  std::vector<float> correlations(static_cast<std::size_t>(kMostLengths * autocorrelation.length) +
                                  1);
  for (std::size_t distance = 0; distance < correlations.size(); ++distance)
    correlations[distance] = Correlation(distance, autocorrelation.length);
  const auto correlation = [&](bool exists, std::size_t distance) {
    return exists && distance < correlations.size() ? correlations[distance] : 0;
  };
  const auto residual = [&](bool exists, std::uint32_t row) {
    return exists ? autocorrelation.strength * (outcomes[row] - predictions[row]) : 0;
  };
  for (std::uint32_t first = 0; first < population.size;) {
    const auto [begin, end] = IntervalOf(population, first);
    for (; first < end; ++first) {
      std::uint32_t last = first;  // The gap is from `first` up to this.
      while (last < end && std::isnan(outcomes[last])) ++last;
      const float before = residual(first > begin, first - 1);
      const float after = residual(last < end, last);
      for (std::uint32_t row = first; row < last; ++row) {
        predictions[row] += Interpolate(before, correlation(first > begin, row - first + 1), after,
                                        correlation(last < end, last - row));
      }
      first = std::min(last, end - 1);
    }
  }
}

}  // namespace

std::vector<float> Predictor::Predict(std::span<const float> outcomes,
                                      std::span<const std::uint32_t> typical) {
  RowNumbers rows;
  std::vector<float> validated;
  for (std::size_t i = 0; i < typical.size(); i += typical.size() / kMostValidated + 1) {
    const std::uint32_t row = typical[i];
    if (std::isnan(outcomes[row])) continue;
    rows.push_back(row);
    validated.push_back(outcomes[row]);
  }
  if (rows.size() < kFewestValidated) return {};
  const auto [least, greatest] = std::ranges::minmax(validated);
  if (least == greatest) return {};

  if (typical.size() >= next_fit_) RefitProxies(outcomes, typical);
  const auto score = [&](std::uint32_t row) { return scores_.empty() ? 0 : scores_[row]; };
  std::vector<float> scores;
  for (const std::uint32_t row : rows) scores.push_back(score(row));
  const CalibrationCurve calibration(scores, validated);

  const auto residual = [&](std::uint32_t row) { return outcomes[row] - calibration(score(row)); };
  const auto nearest = [&](std::int64_t from, int step, std::int64_t stop) {
    for (std::int64_t row = from + step; row != stop; row += step) {
      if (!std::isnan(outcomes[row]))
        return Neighbour{residual(row), static_cast<float>(std::abs(row - from))};
    }
    return Neighbour{};
  };
  std::vector<ValidationRow> validation;
  for (const std::uint32_t row : rows) {
    const auto [begin, end] = IntervalOf(*population_, row);
    validation.push_back(
        {residual(row), nearest(row, -1, std::int64_t{begin} - 1), nearest(row, 1, end)});
  }
  const Autocorrelation autocorrelation = FitAutocorrelation(validation, population_->size);
  if (calibration.explained() == 0 && autocorrelation.strength == 0) return {};

  std::vector<float> predictions(outcomes.size(), calibration(0));
  if (calibration.explained() > 0)
    std::ranges::transform(scores_, predictions.begin(), calibration);
  if (autocorrelation.strength > 0)
    AddNeighbours(*population_, outcomes, autocorrelation, predictions);
  for (float& prediction : predictions)
    prediction = prediction > least ? std::min(prediction, greatest) : least;
  return predictions;
}

void Predictor::RefitProxies(std::span<const float> outcomes,
                             std::span<const std::uint32_t> typical) {
  if (population_->proxies.empty()) return;
  std::vector<TrainingExample> examples;
  for (std::uint32_t row = 0; row < outcomes.size(); ++row) {
    if (!std::isnan(outcomes[row])) examples.push_back({row, outcomes[row]});
  }
  scores_ = ScoreByProxies(*population_, std::move(examples));
  next_fit_ = typical.size() * GrowthBetweenFits(*population_);
}

}  // namespace viva
