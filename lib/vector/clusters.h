#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace viva {

// Groups the unit vectors, which lie end to end: two whose cosine is `least` or more are in one
// group. Gives each one's group, numbered from 1 in order of their first members. It compares all
// pairs, on the calling thread, and stops if `poll` fails.
absl::StatusOr<std::vector<std::int64_t>> Cluster(std::span<const float> vectors,
                                                  std::size_t dimensions, double least,
                                                  absl::FunctionRef<absl::Status()> poll);

}  // namespace viva
