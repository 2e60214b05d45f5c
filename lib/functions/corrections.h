#pragma once

#include <memory>

#include "core/registry.h"
#include "functions/frame_clock.h"

namespace viva {

// `corrected(x)`, and kWithCorrections. The registry must not outlive `catalog`.
void AddCorrections(const Catalog& catalog, std::shared_ptr<FrameClock> clock, Registry& registry);

}  // namespace viva
