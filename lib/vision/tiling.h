#pragma once

#include <span>
#include <vector>

#include "core/planes.h"
#include "viva/value.h"

// Detection on overlapping tiles of a large image, as in slicing-aided inference.

namespace viva {

// The areas of the tiles, in fractions of the image. They are `tile` pixels large, or larger where
// the image would need very many. An image that fits in one tile has none.
std::vector<Box> TilesOf(Size image, Size tile);

// What a detector found in one area of an image, in fractions of that area.
struct TileDetections {
  Box area;
  std::vector<Detection> found;
};

// One box for each thing that several views show, in fractions of the image and best first.
// `views` are the whole image and the tiles from TilesOf. A box that a tile's edge cuts off is
// completed from the other views, and is left out if none of them shows it.
std::vector<Detection> JoinTiles(std::span<const TileDetections> views);

}  // namespace viva
