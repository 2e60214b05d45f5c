#pragma once

#include <memory>

#include "core/bound_expr.h"
#include "core/function.h"

// A frame's FrameThumbnail is the result of a call like any other, so it is cached by content, made
// on workers, and erased with its frame. Queries cannot name the function.

namespace viva {

// Gives the thumbnail's levels, as TEXT.
const std::shared_ptr<Function>& ThumbnailFunction();
ExprPtr ThumbnailCall(const ExprPtr& frame);

}  // namespace viva
