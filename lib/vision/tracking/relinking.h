#pragma once

#include <vector>

#include "vision/tracking/sightings.h"

namespace viva {

// How sure the links that pass from one look to the next are.
struct LinkDoubt {
  const BoxSighting* from = nullptr;
  const BoxSighting* to = nullptr;
  double cost = 0;
  double lead = 0;  // How much more it would cost to swap partners with another link.
};

// Cuts all the chains after each look in turn, and pairs the halves anew. Each half now shows how
// its thing moves and looks, so this undoes swaps between things that passed each other. Returns
// the links as they were left.
std::vector<LinkDoubt> RelinkChains(std::vector<SightingChain>& chains, const TrackingScene& scene);

}  // namespace viva
