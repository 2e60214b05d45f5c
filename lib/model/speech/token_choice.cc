#include "model/speech/token_choice.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace viva {
namespace {

constexpr float kNever = -std::numeric_limits<float>::infinity();
constexpr int kLatestFirstTime = 50;  // One second.

double LogSumExp(std::span<const float> scores) {
  const float best = std::ranges::max(scores);
  if (best == kNever) return kNever;
  double sum = 0;
  for (const float score : scores) sum += std::exp(score - best);
  return best + std::log(sum);
}

}  // namespace

int ChooseToken(std::span<float> scores, std::span<const int> before,
                const SpeechSettings& settings) {
  const int first_time = settings.first_time;
  const auto is_time = [&](int token) { return token >= first_time; };
  const auto forbid = [&](int begin, int end) {
    std::fill(scores.begin() + begin, scores.begin() + std::max(begin, end), kNever);
  };
  for (const int token : settings.never) scores[token] = kNever;

  if (before.empty()) {
    forbid(0, first_time);
    forbid(std::min(first_time + kLatestFirstTime + 1, settings.token_count), settings.token_count);
  } else {
    const bool after_time = is_time(before.back());
    const bool closes_phrase = after_time && before.size() > 1 && !is_time(before.end()[-2]);
    if (closes_phrase) forbid(0, settings.end);
    if (after_time && !closes_phrase) forbid(first_time, settings.token_count);
    // A phrase may start when the last one ended, but must itself take some time.
    if (const int latest = std::ranges::max(before); is_time(latest))
      forbid(first_time, latest + !closes_phrase);
  }
  // Neighbouring times share their probability, so they count together against any one word.
  if (LogSumExp(scores.subspan(first_time)) > std::ranges::max(scores.first(first_time)))
    forbid(0, first_time);
  return static_cast<int>(std::ranges::max_element(scores) - scores.begin());
}

double LogProbability(std::span<const float> scores, int token) {
  return scores[token] - LogSumExp(scores);
}

}  // namespace viva
