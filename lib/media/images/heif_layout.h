#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "media/images/heif_items.h"
#include "media/images/image_format.h"

namespace viva {

// How a HEIF file's primary image is put together. One that is no grid is a single tile.
struct HeifLayout {
  struct Tile {
    const HeifItem* item = nullptr;
    int left = 0;
    int top = 0;
  };

  // Fails past the limits on size, and for a kind of image that VIVA does not read.
  static absl::StatusOr<HeifLayout> Of(const ByteSource& source,
                                       std::unique_ptr<const HeifItems> items);

  std::unique_ptr<const HeifItems> items;  // Holds what the other members point to.
  std::string_view settings_property;      // The property of a tile that its decoder needs.
  std::string_view colours;                // The body of an nclx `colr` property, or "".
  std::vector<Tile> tiles;
  Size tile_size;
  // The part of the tiles that is shown, before it is turned.
  int left = 0;
  int top = 0;
  Size size;
  ImageView view;
};

// As much of an item's data as the source has.
absl::StatusOr<std::string> ReadHeifItem(const ByteSource& source, const HeifItem& item);

}  // namespace viva
