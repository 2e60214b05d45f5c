#pragma once

#include <span>
#include <vector>

#include "vision/tracking/sightings.h"

namespace viva {

// Puts each sighting in a chain. It first makes the links between neighbouring looks that have no
// rival, which shows how things move. It then joins those chains across ever longer gaps, choosing
// all the links of a round together.
std::vector<SightingChain> JoinSightings(std::span<const BoxSighting> sightings,
                                         const TrackingScene& scene);

}  // namespace viva
