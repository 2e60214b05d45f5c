#pragma once

#include <memory>

#include "core/registry.h"
#include "functions/frame_clock.h"

namespace viva {

// Adds `audio(frame, seconds)`.
void AddAudio(std::shared_ptr<FrameClock> clock, Registry& registry);

}  // namespace viva
