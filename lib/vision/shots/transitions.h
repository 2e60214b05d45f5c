#pragma once

#include <optional>
#include <vector>

#include "vision/shots/views.h"

namespace viva {

// Some frames that one event accounts for, however much they change. It runs from the last frame
// before the event to the first after it.
struct Transition {
  int before = 0;
  int after = 0;
  std::optional<int> boundary;  // Where a new shot begins, if the event leads to one.
};

// The longest ramp of a fade, and the longest that black or a hand may interrupt a shot.
inline constexpr double kLongestFadeSeconds = 2;
inline constexpr double kLongestInterruptionSeconds = 3;

// A few frames that are brighter than those around them, or blank, or damaged.
std::vector<Transition> FindFlashes(const Views& views);
// Fades to and from black or white.
std::vector<Transition> FindFades(const Views& views);
std::vector<Transition> FindDissolves(const Views& views);

}  // namespace viva
