#pragma once

#include <string_view>

#include "viva/type.h"

// What the binder, the planner and the executor share about `shots`.

namespace viva {

// The functions behind `shots` in FROM. Each gives a list for a row of a video table: the shots
// that begin during the row, and those that are on screen during it.
inline constexpr std::string_view kShotsBegun = "shots begun";
inline constexpr std::string_view kShotsShown = "shots shown";

inline Type ShotType() {
  return Type::Struct({{"time_window", Type::Window()},
                       {"time", Type::Double()},
                       {"duration", Type::Double()},
                       {"timestamp", Type::Timestamp()},
                       {"frame", Type::Image()}});
}

}  // namespace viva
