#include "vision/tracking/camera.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "core/interrupt.h"
#include "vision/tracking/colours.h"

namespace viva {
namespace {

constexpr int kWidestPan = 10;  // In cells of a thumbnail.
constexpr int kWidestTilt = 4;
// A picture whose cells vary by less, such as a flash or a fade, says nothing about the camera.
constexpr float kLeastContrast = 3;
constexpr float kWeightInBox = 0.05F;
// Mismatches: below the first nothing has moved, and above the second the scene is another.
constexpr double kStillMismatch = 0.06;
constexpr double kCutMismatch = 0.45;
// In violent motion every look differs from the last. A cut then leads those around it by so much,
// or else reaches this.
constexpr double kCutLead = 0.1;
constexpr double kSureCutMismatch = 0.62;
// The share of the mismatch that may remain after a shift, for the shift to be believed.
constexpr double kPanResidue = 0.7;

// In levels of grey: a detail's step from its neighbours, and the noise of a camera at rest.
constexpr float kDetailLevels = 6;
constexpr float kNoiseLevels = 2;
// The share of the details, and their number, that show the camera to be at rest.
constexpr double kKeptDetails = 0.25;
constexpr int kFewestDetails = 10;
// The share of the cells that show the scene to be the same, though a screen in it may change.
constexpr double kKeptCells = 0.25;
constexpr float kBlackLevel = 25;
// So many boxes are asked whether they moved by less than this share of a shift.
constexpr std::size_t kBoxesAsked = 8;
constexpr double kStayingShift = 0.3;
// A picture that is back within this time was hidden by a flash or a fault, and was not cut.
constexpr double kFlashSeconds = 0.35;

struct Backdrop {
  GreyCells cells{};
  GreyCells weights{};  // Low within boxes, since those move by themselves.
};

// Gives the cells a mean of 0 and a deviation of 1, so that exposure does not matter. Returns the
// deviation that they had.
float Standardise(GreyCells& cells, const GreyCells& weights) {
  const float total = std::reduce(weights.begin(), weights.end());
  const float mean = std::inner_product(cells.begin(), cells.end(), weights.begin(), 0.0F) / total;
  float deviation = 0;
  for (std::size_t i = 0; i < cells.size(); ++i)
    deviation += weights[i] * std::abs(cells[i] - mean) / total;
  for (float& cell : cells) cell = (cell - mean) / std::max(deviation, kLeastContrast);
  return deviation;
}

std::optional<Backdrop> BackdropOf(const FrameLook& look) {
  const std::optional<GreyCells> cells = GreyCellsIn(look.appearance);
  if (!cells) return std::nullopt;
  Backdrop backdrop{*cells};
  backdrop.weights.fill(1);
  if (GreyCells copy = *cells; Standardise(copy, backdrop.weights) < kLeastContrast)
    return std::nullopt;
  const auto cell_at = [](double place, int cells_across) {
    return place > 0 ? static_cast<int>(std::min(place * cells_across, cells_across - 1.0)) : 0;
  };
  for (const Detection& one : look.found) {
    const Box box = Ordered(one.box);
    for (int y = cell_at(box.y1, kGreyRows); y <= cell_at(box.y2, kGreyRows); ++y) {
      for (int x = cell_at(box.x1, kGreyColumns); x <= cell_at(box.x2, kGreyColumns); ++x)
        backdrop.weights[y * kGreyColumns + x] = kWeightInBox;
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
      const float weight = std::min(before.weights[from], after.weights[to]);
      sum += weight * std::min(1.0F, std::abs(before.cells[from] - after.cells[to]));
      total += weight;
    }
  }
  return sum / total;
}

// Whether much of the detail is just where it was, whatever passes in front of the rest.
bool KeepsDetail(const GreyCells& before, const GreyCells& after) {
  int details = 0;
  int kept = 0;
  for (std::size_t i = kGreyColumns + 1; i < kGreyCells; ++i) {
    // Detail both ways, since the edge of a film's black bars stays through a cut.
    if (std::abs(before[i] - before[i - 1]) < kDetailLevels ||
        std::abs(before[i] - before[i - kGreyColumns]) < kDetailLevels)
      continue;
    ++details;
    const auto is_kept = [&](std::size_t cell) {
      return std::abs(before[cell] - after[cell]) <= kNoiseLevels;
    };
    if (is_kept(i) && is_kept(i - 1) && is_kept(i - kGreyColumns)) ++kept;
  }
  return kept >= kFewestDetails && kept > kKeptDetails * details;
}

// Whether so much is as bright as it was that the scene must be the same. Black does not count.
bool KeepsBrightness(const GreyCells& before, const GreyCells& after) {
  int kept = 0;
  for (std::size_t i = 0; i < kGreyCells; ++i) {
    if (before[i] > kBlackLevel && std::abs(before[i] - after[i]) <= kNoiseLevels) ++kept;
  }
  return kept > kKeptCells * kGreyCells;
}

// The backdrop moved by up to half a cell each way.
Backdrop Nudged(const Backdrop& backdrop, Point by) {
  Backdrop nudged = backdrop;
  for (int y = 0; y < kGreyRows; ++y) {
    const int other_y = std::clamp(by.y > 0 ? y - 1 : y + 1, 0, kGreyRows - 1);
    for (int x = 0; x < kGreyColumns; ++x) {
      const int other_x = std::clamp(by.x > 0 ? x - 1 : x + 1, 0, kGreyColumns - 1);
      const auto in_row = [&](int row) {
        return std::lerp(backdrop.cells[row * kGreyColumns + x],
                         backdrop.cells[row * kGreyColumns + other_x], std::abs(by.x));
      };
      nudged.cells[y * kGreyColumns + x] =
          static_cast<float>(std::lerp(in_row(y), in_row(other_y), std::abs(by.y)));
    }
  }
  return nudged;
}

struct BackdropChange {
  Point shift{};        // How far the picture has moved, in fractions of the frame.
  double mismatch = 0;  // What that leaves unexplained.
};

BackdropChange ChangeBetween(Backdrop before, Backdrop after) {
  if (KeepsDetail(before.cells, after.cells)) return {};
  GreyCells shared;
  std::ranges::transform(before.weights, after.weights, shared.begin(), std::ranges::min);
  Standardise(before.cells, shared);
  Standardise(after.cells, shared);
  const double still = BackdropMismatch(before, after, 0, 0);
  if (still < kStillMismatch) return {};
  double least = still;
  int best_x = 0;
  int best_y = 0;
  for (int dy = -kWidestTilt; dy <= kWidestTilt; ++dy) {
    for (int dx = -kWidestPan; dx <= kWidestPan; ++dx) {
      const double mismatch = BackdropMismatch(before, after, dx, dy);
      if (mismatch >= least) continue;
      least = mismatch;
      best_x = dx;
      best_y = dy;
    }
  }
  // The mismatch is a V about the true shift, whose tip lies between cells.
  const auto tip = [&](int dx, int dy) {
    const double low = BackdropMismatch(before, after, best_x - dx, best_y - dy);
    const double high = BackdropMismatch(before, after, best_x + dx, best_y + dy);
    const double slope = std::max(low, high) - least;
    return slope > 0 ? std::clamp((low - high) / (2 * slope), -0.5, 0.5) : 0;
  };
  const Point rest{tip(1, 0), tip(0, 1)};
  least = std::min(least, BackdropMismatch(Nudged(before, rest), after, best_x, best_y));
  if (least > kPanResidue * still) return {.mismatch = least};
  return {{(best_x + rest.x) / kGreyColumns, (best_y + rest.y) / kGreyRows}, least};
}

bool ComesBack(const Backdrop& backdrop, std::span<const FrameLook> looks) {
  for (const FrameLook& look : looks.subspan(1)) {
    if (look.time > looks.front().time + kFlashSeconds) break;
    const std::optional<Backdrop> later = BackdropOf(look);
    if (later && KeepsDetail(backdrop.cells, later->cells)) return true;
  }
  return false;
}

// Whether most boxes keep their places in the frame though the picture shifts. The camera then
// follows them, or what moved was a screen or a train. Either way, the shift only misleads.
bool BoxesStayPut(const FrameLook& before, const FrameLook& after, Point shift) {
  const auto compared = std::span(before.found).first(std::min(before.found.size(), kBoxesAsked));
  const double reach = kStayingShift * std::hypot(shift.x, shift.y);
  const auto staying = std::ranges::count_if(compared, [&](const Detection& one) {
    const Point was = PointOf(one.box, {0.5, 0.5});
    return std::ranges::any_of(after.found, [&](const Detection& other) {
      const Point is = PointOf(other.box, {0.5, 0.5});
      return std::abs(is.x - was.x) < reach && std::abs(is.y - was.y) < reach;
    });
  });
  return 4 * staying > 3 * std::ssize(compared);
}

// How each look differs from the one before.
std::vector<BackdropChange> BackdropChanges(std::span<const FrameLook> looks) {
  std::vector<BackdropChange> changes(looks.size());
  std::optional<Backdrop> last;
  for (std::size_t i = 0; i < looks.size(); ++i) {
    CheckInterrupt();
    const std::optional<Backdrop> next = BackdropOf(looks[i]);
    if (!next) continue;
    if (last) {
      BackdropChange change = ChangeBetween(*last, *next);
      if (change.mismatch > kCutMismatch / 2 && KeepsBrightness(last->cells, next->cells))
        change = {};
      if (change.mismatch > kCutMismatch && ComesBack(*last, looks.subspan(i))) continue;
      if (BoxesStayPut(looks[i - 1], looks[i], change.shift)) change.shift = {};
      changes[i] = change;
    }
    last = next;
  }
  return changes;
}

}  // namespace

std::vector<CameraView> FollowCamera(std::span<const FrameLook> looks) {
  const std::vector<BackdropChange> changes = BackdropChanges(looks);
  std::vector<CameraView> views;
  CameraView view;
  for (std::size_t i = 0; i < looks.size(); ++i) {
    view.time = looks[i].time;
    view.aspect = looks[i].aspect;
    const auto [shift, mismatch] = changes[i];
    const double usual = ((i > 0 ? changes[i - 1].mismatch : 0) +
                          (i + 1 < looks.size() ? changes[i + 1].mismatch : 0)) /
                         2;
    if (mismatch > std::clamp(usual + kCutLead, kCutMismatch, kSureCutMismatch)) {
      ++view.shot;
    } else {
      view.corner = {view.corner.x - shift.x * view.aspect, view.corner.y - shift.y};
    }
    views.push_back(view);
  }
  return views;
}

}  // namespace viva
