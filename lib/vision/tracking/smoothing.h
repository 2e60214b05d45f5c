#pragma once

#include "vision/tracking/sightings.h"
#include "vision/tracking/tracker.h"

namespace viva {

// The chain's boxes without the detector's jitter, and with those that it missed.
TrackPath SmoothPath(const SightingChain& chain, const TrackingScene& scene);

}  // namespace viva
