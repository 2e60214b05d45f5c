#pragma once

#include <cstddef>

#include "core/term.h"

namespace viva {

// These take a flag, 0 or 1, for each element of a column of lists.
// For each list, and then for the end: how many flags are set before it.
std::vector<std::uint32_t> CountBefore(const Column& lists, std::span<const std::uint8_t> flags);
Column KeepElements(const Column& lists, std::span<const std::uint8_t> flags);

// For each row, the list of the arguments or, with `flatten`, of their elements. A row fails if
// that has too many elements, counting those of the lists within it: each level of a query can
// double them.
Column MakeLists(const Type& type, std::span<const Column> args, std::size_t size, Faults& faults,
                 bool flatten);

}  // namespace viva
