#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/planes.h"
#include "database/atlas.h"
#include "viva/footage.h"

namespace viva {

// Gives a result's frames a Look.
class Painter {
 public:
  // Finds what to outline and to blur in these frames, running functions where it must.
  static absl::StatusOr<Painter> For(const internal::ResultData& data, Atlas& atlas,
                                     std::span<const FrameRef> frames, const Look& look,
                                     const RunOptions& options);

  // The size that a frame of this size goes out at.
  Size Shrink(Size size) const;

  // `image` is the frame's before its edits, and may be written to. With `bounds`, it is scaled to
  // fit those.
  absl::StatusOr<Image> Paint(Image image, const Footage::Still& still,
                              std::optional<Size> bounds = {}) const;

 private:
  using Found = absl::flat_hash_map<std::int64_t, std::vector<Detection>>;  // By frame's handle.

  Painter(Atlas& atlas, std::optional<int> max_side) : atlas_(&atlas), max_side_(max_side) {}

  Atlas* atlas_;
  std::optional<int> max_side_;
  Found outlined_;  // Of the tables' rows alone.
  Found blurred_;
};

}  // namespace viva
