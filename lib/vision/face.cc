#include "vision/face.h"

#include "core/shapes.h"

namespace viva {
namespace {

constexpr double kLeastOverlap = 0.3;

}  // namespace

std::optional<std::size_t> FaceAt(const Box& box, std::span<const Box> faces) {
  const auto overlap = [&](const Box& face) { return Iou(box, face); };
  const auto best = std::ranges::max_element(faces, {}, overlap);
  if (best == faces.end() || overlap(*best) < kLeastOverlap) return std::nullopt;
  return best - faces.begin();
}

}  // namespace viva
