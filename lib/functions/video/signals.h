#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "core/registry.h"
#include "functions/video/frame_clock.h"

namespace viva {

// Cheap measures of how a frame differs from that of the row before.
inline constexpr auto kSignals = std::to_array<std::string_view>({"motion", "scene_change"});

// What `shots` reads of each frame; see vision/shots/shot_signal.h.
const std::shared_ptr<Function>& ShotSignalFunction();

// Finds a signal by the name in its signature. Null if there is none.
std::shared_ptr<Function> FindSignal(std::string_view name);

void AddSignals(const std::shared_ptr<FrameClock>& clock, Registry& registry);

}  // namespace viva
