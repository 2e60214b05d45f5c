#pragma once

#include <memory>

#include "core/registry.h"
#include "functions/frame_clock.h"

namespace viva {

// `clip(window, frames => 8)`: the frames on screen in the middle of so many equal parts of it.
void AddClip(const Catalog& catalog, std::shared_ptr<FrameClock> clock, Registry& registry);

}  // namespace viva
