#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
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

  // Those of the enrolled people, if it redacts.
  const std::set<std::string>& names() const { return names_; }
  // Those of what it blurs.
  const std::set<std::string>& labels() const { return labels_; }

  // The size that a frame of this size goes out at.
  Size Shrink(Size size) const;

  // `image` is the frame's before its edits, and may be written to. With `bounds`, it is scaled to
  // fit those.
  absl::StatusOr<Image> Paint(Image image, const Footage::Still& still,
                              std::optional<Size> bounds = {}) const;

 private:
  using Found = absl::flat_hash_map<std::int64_t, std::vector<Detection>>;  // By frame's handle.

  Painter(Atlas& atlas, std::optional<int> max_side) : atlas_(&atlas), max_side_(max_side) {}

  // Without the labels that would tell who or what is blurred in the frame.
  std::vector<Detection> Anonymous(std::vector<Detection> found, const FrameRef& frame) const;

  Atlas* atlas_;
  std::optional<int> max_side_;
  Found outlined_;  // Of the tables' rows alone.
  Found blurred_;
  std::set<std::string> names_;
  std::set<std::string> labels_;
};

}  // namespace viva
