#include "stats/proxy_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "stats/calibration_curve.h"
#include "stats/features.h"
#include "stats/random.h"
#include "stats/ridge.h"

namespace viva {
namespace {

constexpr std::size_t kFewestExamples = 12;
constexpr std::size_t kMostExamples = 2048;
constexpr std::size_t kFolds = 4;

// Examples in the order of their rows, with outcomes from 0 to 1.
struct TrainingSet {
  RowNumbers rows;
  std::vector<float> outcomes;
};

// Empty if there is nothing to learn.
TrainingSet Prepare(std::vector<TrainingExample> examples) {
  if (examples.size() < kFewestExamples) return {};
  const auto [least, greatest] = std::ranges::minmax(examples, {}, &TrainingExample::outcome);
  const double width = double{greatest.outcome} - least.outcome;
  if (width == 0) return {};
  std::ranges::stable_sort(examples, {}, &TrainingExample::row);
  TrainingSet training;
  for (const auto& [row, outcome] : examples) {
    training.rows.push_back(row);
    training.outcomes.push_back((double{outcome} - least.outcome) / width);
  }
  return training;
}

// Subsamples the low and the high outcomes separately, so that the rare kind is kept.
std::vector<TrainingExample> Subsample(std::vector<TrainingExample> examples) {
  if (examples.size() <= kMostExamples) return examples;
  double mean = 0;
  for (const TrainingExample& example : examples) mean += double{example.outcome} / examples.size();
  std::vector<TrainingExample> kinds[2];
  for (const TrainingExample& example : examples) kinds[example.outcome > mean].push_back(example);
  examples.clear();
  Random random(0);
  for (std::size_t turn = 0; examples.size() < kMostExamples; ++turn) {
    if (!kinds[turn % 2].empty()) examples.push_back(Draw(kinds[turn % 2], random));
  }
  return examples;
}

// A cross-validated ridge fit of one proxy score.
struct Fit {
  Fit(const ProxyScore& proxy, std::uint32_t size, const TrainingSet& training);

  Features features;
  std::vector<float> weights;   // The mean of the folds' weights.
  std::vector<float> held_out;  // Each example's score by the fit that left out its fold.
  double explained = 0;
};

Fit::Fit(const ProxyScore& proxy, std::uint32_t size, const TrainingSet& training)
    : features(proxy, size), weights(features.width()), held_out(training.rows.size()) {
  const std::size_t width = features.width();
  const std::size_t count = training.rows.size();
  std::vector<float> table(count * width);
  const auto example = [&](std::size_t i) { return std::span(table).subspan(i * width, width); };
  for (std::size_t i = 0; i < count; ++i) features.Read(training.rows[i], example(i));

  // Close rows share a fold, or a wide vector would be rewarded for recognising the scene.
  const std::uint32_t block = std::clamp<std::uint32_t>(size / 256, 1, 256);
  std::vector<std::size_t> folds(count);
  for (std::size_t i = 1; i < count; ++i)
    folds[i] = (folds[i - 1] + (training.rows[i] / block != training.rows[i - 1] / block)) % kFolds;

  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    std::vector<std::span<const float>> examples;
    std::vector<float> outcomes;
    for (std::size_t i = 0; i < count; ++i) {
      if (folds[i] == fold) continue;
      examples.emplace_back(example(i));
      outcomes.push_back(training.outcomes[i]);
    }
    const std::vector<float> fitted = FitRidge(examples, outcomes, width, width / 2.0);
    for (std::size_t i = 0; i < count; ++i) {
      if (folds[i] == fold) held_out[i] = Dot(example(i), fitted);
    }
    for (std::size_t i = 0; i < width; ++i) weights[i] += fitted[i] / kFolds;
  }
  explained = CalibrationCurve(held_out, training.outcomes).explained();
}

// How much of each fit's score goes into the best sum of them.
std::vector<float> Blend(std::span<const Fit> fits, std::span<const float> outcomes) {
  constexpr double kPenalty = 0.05;
  std::vector<float> table(outcomes.size() * fits.size());
  std::vector<std::span<const float>> examples;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    for (std::size_t k = 0; k < fits.size(); ++k) table[i * fits.size() + k] = fits[k].held_out[i];
    examples.emplace_back(&table[i * fits.size()], fits.size());
  }
  return FitRidge(examples, outcomes, fits.size(), kPenalty);
}

}  // namespace

std::vector<float> ScoreByProxies(const Population& population,
                                  std::vector<TrainingExample> examples) {
  constexpr double kLeastExplained = 0.02;
  if (population.proxies.empty()) return {};
  const TrainingSet training = Prepare(Subsample(std::move(examples)));
  if (training.rows.empty()) return {};
  std::vector<Fit> fits;
  for (const ProxyScore& proxy : population.proxies) {
    if (fits.emplace_back(proxy, population.size, training).explained < kLeastExplained)
      fits.pop_back();
  }
  if (fits.empty()) return {};

  const std::vector<float> shares = Blend(fits, training.outcomes);
  std::vector<float> scores(population.size);
  std::vector<float> held_out(training.rows.size());
  for (std::size_t k = 0; k < fits.size(); ++k) {
    for (float& weight : fits[k].weights) weight *= shares[k];
    fits[k].features.AddScores(fits[k].weights, scores);
    for (std::size_t i = 0; i < held_out.size(); ++i)
      held_out[i] += shares[k] * fits[k].held_out[i];
  }
  for (std::size_t i = 0; i < held_out.size(); ++i) scores[training.rows[i]] = held_out[i];
  return scores;
}

std::size_t GrowthBetweenFits(const Population& population) {
  constexpr std::size_t kManyValues = 20'000'000;
  std::size_t values = 0;
  for (const ProxyScore& proxy : population.proxies) values += proxy.values.size();
  return values < kManyValues ? 2 : 4;
}

std::vector<double> RateProxies(const Population& population, std::span<const std::uint32_t> rows,
                                std::span<const double> outcomes) {
  // Subsampling by outcome would change the variance, so this is a uniform sample.
  const double kept = 4.0 * kMostExamples / std::max<std::size_t>(rows.size(), 1);
  Random random(0);
  std::vector<TrainingExample> examples;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (std::abs(outcomes[i]) <= std::numeric_limits<float>::max() && random.Fraction() < kept)
      examples.push_back({rows[i], static_cast<float>(outcomes[i])});
  }
  const TrainingSet training = Prepare(std::move(examples));
  std::vector<double> ratings;
  for (const ProxyScore& proxy : population.proxies) {
    ratings.push_back(training.rows.empty() ? std::numeric_limits<double>::quiet_NaN()
                                            : Fit(proxy, population.size, training).explained);
  }
  return ratings;
}

}  // namespace viva
