#pragma once

#include "core/bound_expr.h"
#include "core/planes.h"
#include "store/catalog.h"

namespace viva {

// The detections of `whole`, which is a detector's call on `image`, joined with those of the same
// call on each tile of the image. A tile is cached as a crop is. The catalog must outlive the
// result.
ExprPtr TiledExpr(const ExprPtr& whole, const ExprPtr& image, Size tile, const Catalog& catalog);

}  // namespace viva
