#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "vision/text_reader.h"

namespace viva {

// Cached plates are kept under this number, so raise it with any change to how they are found.
inline constexpr int kPlateRulesVersion = 1;

// The number plates among the `lines` that `reader` made of the frame's `regions`, best first. Each
// has the plate's box, and its characters as its label.
absl::StatusOr<std::vector<Detection>> ReadPlates(const TextReader& reader, const Frame& frame,
                                                  std::span<const TextRegion> regions,
                                                  std::span<const Detection> lines);

}  // namespace viva
