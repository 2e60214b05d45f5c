#include "vision/face.h"

namespace viva {
namespace {

constexpr double kLeastOverlap = 0.3;

double Area(const Box& box) {
  return std::max(0.0, box.x2 - box.x1) * std::max(0.0, box.y2 - box.y1);
}

// Intersection over union.
double Overlap(const Box& a, const Box& b) {
  const double common = Area(
      {std::max(a.x1, b.x1), std::max(a.y1, b.y1), std::min(a.x2, b.x2), std::min(a.y2, b.y2)});
  return common > 0 ? common / (Area(a) + Area(b) - common) : 0;
}

}  // namespace

std::optional<std::size_t> FaceAt(const Box& box, std::span<const Box> faces) {
  const auto overlap = [&](const Box& face) { return Overlap(box, face); };
  const auto best = std::ranges::max_element(faces, {}, overlap);
  if (best == faces.end() || overlap(*best) < kLeastOverlap) return std::nullopt;
  return best - faces.begin();
}

}  // namespace viva
