#pragma once

#include <optional>
#include <span>

#include "vision/tracking/motion.h"
#include "vision/tracking/sightings.h"

// Costs are negative log-likelihoods. The best tracks are those whose links and ends cost least.

namespace viva {

// What is known of a thing at one end of a chain. Its tail has been given the sightings in order of
// time, and its head in reverse.
struct ChainEnd {
  explicit ChainEnd(const BoxSighting& first);
  void Add(const BoxSighting& next);

  const BoxSighting* last;
  BoxMotion motion;
  const BoxSighting* named;  // A sighting with the label that most of the recent ones have.
  int lead = 1;              // By how many that label is ahead.
  StripeColours colours{};   // The mean of recent sightings.
  double colour_weight = 0;
  std::span<const float> embedding{};
};

// Only the last or first few seconds of the chain count.
ChainEnd TailOf(const SightingChain& chain);
ChainEnd HeadOf(const SightingChain& chain);

// Whether a thing seen at look `from` may next be seen at the later look `to`.
bool IsWithinGap(std::size_t from, std::size_t to, const TrackingScene& scene);

// The cost of one thing's going from `tail` to `head`. None if it cannot have.
std::optional<double> LinkCost(const ChainEnd& tail, const ChainEnd& head,
                               const TrackingScene& scene);

// The cost of a track's ending at `tail`, or starting at `head`. It is low at the frame's edge.
double EndingCost(const ChainEnd& tail, const TrackingScene& scene);
double StartingCost(const ChainEnd& head, const TrackingScene& scene);

// The cost of taking the chain for a detector's mistake.
double MistakeCost(const SightingChain& chain);

}  // namespace viva
