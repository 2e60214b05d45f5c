#pragma once

#include <cstddef>

#include "core/bound_expr.h"

namespace viva {

// `flags` has a 0 or a 1 for each element of `lists`. CountBefore gives, for each list and for the
// end, the number of set flags before it. KeepElements drops the elements whose flag is 0.
std::vector<std::uint32_t> CountBefore(const Column& lists, std::span<const std::uint8_t> flags);
Column KeepElements(const Column& lists, std::span<const std::uint8_t> flags);

// For each row, the list of the arguments or, with `flatten`, of their elements. A row fails if
// that has too many elements, counting those of the lists within it: each level of a query can
// double them.
Column MakeLists(const Type& type, std::span<const Column> args, std::size_t size, Faults& faults,
                 bool flatten);

}  // namespace viva
