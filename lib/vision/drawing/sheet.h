#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/planes.h"
#include "viva/value.h"

namespace viva {

// A white page with a grid of pictures, each with lines of text below it.
class Sheet {
 public:
  struct Layout {
    std::size_t cells = 0;
    int columns = 1;
    Size picture;  // The room for each.
    int caption_lines = 1;
    std::string footer{};  // A line below the grid, unless it is empty.
  };

  // Fails if the page would be too large.
  static absl::StatusOr<Sheet> Blank(const Layout& layout);

  // Fits the picture into its cell, which is grey where there is none.
  absl::Status Put(std::size_t cell, const std::optional<Image>& picture,
                   std::span<const std::string> caption) const;

  const Image& image() const { return image_; }

 private:
  Sheet(Layout layout, Image image) : layout_(std::move(layout)), image_(std::move(image)) {}

  Layout layout_;
  Image image_;
};

}  // namespace viva
