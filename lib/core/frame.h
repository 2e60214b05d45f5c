#pragma once

#include <memory>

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

  // For a model, which goes from here straight to its own size.
  virtual absl::StatusOr<Planes> ToPlanes() const = 0;
  // For a user: a fresh copy at the size shown.
  virtual absl::StatusOr<Image> ToImage() const = 0;
};

using FramePtr = std::shared_ptr<const Frame>;

inline Size SizeOf(const Frame& frame) { return {frame.width(), frame.height()}; }

}  // namespace viva
