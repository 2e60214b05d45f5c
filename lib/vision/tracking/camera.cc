#include "vision/tracking/camera.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/interrupt.h"
#include "vision/tracking/colours.h"

namespace viva {
namespace {

constexpr int kWidestPan = 10;  // In cells of a thumbnail.
constexpr int kWidestTilt = 4;
// A picture whose cells vary by less, such as a flash or a fade, says nothing about the camera.
constexpr double kLeastContrast = 3;
// Mismatches: below the first nothing has moved, and above the second the scene is another.
constexpr double kStillMismatch = 0.06;
constexpr double kCutMismatch = 0.5;
// The share of the mismatch that may remain after a shift, for the shift to be believed.
constexpr double kPanResidue = 0.7;

// A thumbnail with a mean of 0 and a deviation of 1, so that exposure does not matter.
struct Backdrop {
  GreyCells cells{};
  GreyCells weights{};  // Low within boxes, since those move by themselves.
};

std::optional<Backdrop> BackdropOf(const FrameLook& look) {
  const std::optional<GreyCells> cells = GreyCellsIn(look.appearance);
  if (!cells) return std::nullopt;
  Backdrop backdrop{*cells};
  double mean = 0;
  for (const float cell : *cells) mean += cell / double{kGreyCells};
  double contrast = 0;
  for (const float cell : *cells) contrast += std::abs(cell - mean) / kGreyCells;
  if (contrast < kLeastContrast) return std::nullopt;
  for (float& cell : backdrop.cells) cell = static_cast<float>((cell - mean) / contrast);

  backdrop.weights.fill(1);
  const auto cell_at = [](double place, int cells_across) {
    return place > 0 ? static_cast<int>(std::min(place * cells_across, cells_across - 1.0)) : 0;
  };
  for (const Detection& one : look.found) {
    const Box box = Ordered(one.box);
    for (int y = cell_at(box.y1, kGreyRows); y <= cell_at(box.y2, kGreyRows); ++y) {
      for (int x = cell_at(box.x1, kGreyColumns); x <= cell_at(box.x2, kGreyColumns); ++x)
        backdrop.weights[y * kGreyColumns + x] = 0.2F;
    }
  }
  return backdrop;
}

// From 0 to 1: how much the two differ if the picture has moved by (dx, dy) cells.
double BackdropMismatch(const Backdrop& before, const Backdrop& after, int dx, int dy) {
  float sum = 0;
  float total = 0;
  for (int y = std::max(0, -dy); y < kGreyRows - std::max(0, dy); ++y) {
    for (int x = std::max(0, -dx); x < kGreyColumns - std::max(0, dx); ++x) {
      const int from = y * kGreyColumns + x;
      const int to = from + dy * kGreyColumns + dx;
      const float weight = before.weights[from] * after.weights[to];
      sum += weight * std::min(1.0F, std::abs(before.cells[from] - after.cells[to]));
      total += weight;
    }
  }
  return sum / total;
}

// How far the picture has moved, in fractions of the frame. None at a cut.
std::optional<Point> BackdropShift(const Backdrop& before, const Backdrop& after) {
  const double still = BackdropMismatch(before, after, 0, 0);
  if (still < kStillMismatch) return Point{};
  double least = still;
  int best_x = 0;
  int best_y = 0;
  for (int dy = -kWidestTilt; dy <= kWidestTilt; ++dy) {
    for (int dx = -kWidestPan; dx <= kWidestPan; ++dx) {
      const double mismatch = BackdropMismatch(before, after, dx, dy);
      if (mismatch >= least || mismatch > kPanResidue * still) continue;
      least = mismatch;
      best_x = dx;
      best_y = dy;
    }
  }
  if (least > kCutMismatch) return std::nullopt;
  // The mismatch is a V about the true shift, whose tip lies between cells.
  const auto tip = [&](int dx, int dy) {
    const double low = BackdropMismatch(before, after, best_x - dx, best_y - dy);
    const double high = BackdropMismatch(before, after, best_x + dx, best_y + dy);
    const double slope = std::max(low, high) - least;
    return slope > least / 4 ? std::clamp((low - high) / (2 * slope), -0.5, 0.5) : 0;
  };
  return Point{(best_x + tip(1, 0)) / kGreyColumns, (best_y + tip(0, 1)) / kGreyRows};
}

}  // namespace

std::vector<CameraView> FollowCamera(std::span<const FrameLook> looks) {
  std::vector<CameraView> views;
  CameraView view;
  std::optional<Backdrop> last;
  for (const FrameLook& look : looks) {
    CheckInterrupt();
    view.time = look.time;
    view.aspect = look.aspect;
    if (const std::optional<Backdrop> next = BackdropOf(look)) {
      if (const std::optional<Point> shift = last ? BackdropShift(*last, *next) : Point{}) {
        view.corner = {view.corner.x - shift->x * view.aspect, view.corner.y - shift->y};
      } else {
        ++view.shot;
      }
      last = next;
    }
    views.push_back(view);
  }
  return views;
}

}  // namespace viva
