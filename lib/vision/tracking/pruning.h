#pragma once

#include <vector>

#include "vision/tracking/sightings.h"

namespace viva {

// Whether enough of the chain's boxes are confident for it to be a thing.
bool IsConvincing(const SightingChain& chain, const TrackingScene& scene);

// Drops each chain that mostly follows a part of a longer one's thing, or a box around it.
void DropEchoes(std::vector<SightingChain>& chains, const TrackingScene& scene);

}  // namespace viva
