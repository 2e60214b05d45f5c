#pragma once

#include <cstddef>

#include "core/term.h"

namespace viva {

// A member of a struct, a detection or a window.
TermPtr FieldTerm(const TermPtr& parent, std::size_t index);

// Of each list, the elements for which `keep(place in the list, place in the child column)` holds.
Column KeepElements(const Column& lists, absl::FunctionRef<bool(std::size_t, std::size_t)> keep);

}  // namespace viva
