#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/column.h"

namespace viva {

// HashOfArguments for each row of these columns, which are a call's arguments that vary by row. A
// warm query spends much of its time here. Requires at least one column.
std::vector<std::int64_t> HashesOfArguments(std::span<const Column> arguments);

}  // namespace viva
