#pragma once

#include <memory>

#include "core/registry.h"
#include "functions/video/frame_clock.h"
#include "store/catalog.h"

// The functions that look videos up in the catalog, and so are added to each statement's registry.
// The registry must not outlive the catalog.

namespace viva {

// `audio(frame, seconds)`: the sound around a frame.
void AddAudio(std::shared_ptr<FrameClock> clock, Registry& registry);

// `clip(window, frames => n)`: the frame on screen in the middle of each of n equal parts.
void AddClip(const Catalog& catalog, std::shared_ptr<FrameClock> clock, Registry& registry);

// `corrected(x)`, and kWithCorrections.
void AddCorrections(const Catalog& catalog, std::shared_ptr<FrameClock> clock, Registry& registry);

// The functions that make, pad, merge and compare windows. A window is clamped to its video.
void AddWindows(const Catalog& catalog, Registry& registry);

}  // namespace viva
