#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/planes.h"
#include "export/frame_locator.h"
#include "vision/drawing/overlay.h"
#include "viva/footage.h"

namespace viva {

// Blurs, outlines and scales a result's frames as a Look asks.
class Painter {
 public:
  // Finds what to outline and to blur in these frames, running functions where it must.
  static absl::StatusOr<Painter> For(const internal::ResultData& data, FrameLocator& locator,
                                     std::span<const FrameRef> frames, const Look& look,
                                     const RunOptions& options);

  // The names of the enrolled people, if the look redacts.
  const std::set<std::string>& names() const { return names_; }
  // The labels of the detections that are blurred.
  const std::set<std::string>& labels() const { return labels_; }

  // The size at which a frame of this size is exported.
  Size Shrink(Size size) const;

  // `image` is the frame before its edits, and may be overwritten. With `bounds`, the result is
  // scaled to fit them.
  absl::StatusOr<Image> Paint(Image image, const Footage::Still& still, Overlay overlay,
                              std::optional<Size> bounds = {}) const;

 private:
  using Found = absl::flat_hash_map<std::int64_t, std::vector<Detection>>;  // By frame's handle.

  Painter(FrameLocator& locator, const Look& look)
      : locator_(&locator), max_side_(look.max_side), redacts_(!look.redact.empty()) {}

  // Clears the labels that would tell who or what is blurred in the frame.
  std::vector<Detection> Anonymous(std::vector<Detection> found, const FrameRef& frame) const;

  FrameLocator* locator_;
  std::optional<int> max_side_;
  bool redacts_;
  Found outlined_;  // Only for frames that are rows of their tables.
  Found blurred_;
  std::set<std::string> names_;
  std::set<std::string> labels_;
};

}  // namespace viva
