#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "vision/tracking/relinking.h"
#include "vision/tracking/sightings.h"

namespace viva {

// See LinkedTracks::wanted. `strays` are the chains that made no track.
std::vector<std::size_t> WantedLooks(std::span<const SightingChain> tracks,
                                     std::span<const SightingChain> strays,
                                     std::span<const LinkDoubt> links, const TrackingScene& scene);

}  // namespace viva
