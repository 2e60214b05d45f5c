#pragma once

#include <array>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/frame.h"

namespace viva {

inline constexpr auto kColorNames =
    std::to_array<std::string_view>({"black", "gray", "silver", "white", "red", "orange", "yellow",
                                     "green", "blue", "purple", "pink", "brown"});

// Cached names are kept under this number, so raise it with any change to how they are chosen.
inline constexpr int kColorNameVersion = 1;

// The one of kColorNames that fits the thing which fills the picture, as in a detector's box.
absl::StatusOr<std::string_view> ColorNameOf(const Frame& picture);

}  // namespace viva
