#pragma once

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/planes.h"
#include "viva/value.h"

namespace viva {

// A decoded frame, converted to nothing yet. Immutable, and safe to share between threads.
class Frame {
 public:
  virtual ~Frame() = default;

  // The size that a player shows: upright, with square pixels.
  virtual int width() const = 0;
  virtual int height() const = 0;
  // The edits that were applied since decoding; see images.h.
  virtual std::string_view edits() const { return ""; }

  // For a model, which goes from here straight to its own size. They are in the host's memory.
  virtual absl::StatusOr<Planes> ToPlanes() const = 0;
  // As ToPlanes, but on the GPU that decoded them, whose default stream may still be writing them.
  virtual absl::StatusOr<Planes> ToPlanesInPlace() const { return ToPlanes(); }
  // For a user: a fresh copy at the size shown.
  virtual absl::StatusOr<Image> ToImage() const = 0;
};

using FramePtr = std::shared_ptr<const Frame>;

inline Size SizeOf(const Frame& frame) { return {frame.width(), frame.height()}; }

// An image whose pixels are uninitialised.
inline Image BlankImage(Size size) {
  const auto pixels =  // NOLINT(*-c-arrays)
      std::make_shared_for_overwrite<std::uint8_t[]>(std::size_t{3} * size.width * size.height);
  return {size.width, size.height, {pixels, pixels.get()}};
}

}  // namespace viva
