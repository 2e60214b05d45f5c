#include "vision/tracker.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/shapes.h"
#include "core/values.h"
#include "vision/assignment.h"

namespace viva {
namespace {

// Standard deviations, in sizes of the box: of a detector's error, of the drift in place and in
// speed over a second, and of the speed of a new track.
constexpr double kBoxNoise = 0.05;
constexpr double kPlaceDrift = 0.15;
constexpr double kSpeedDrift = 0.5;
constexpr double kFirstSpeed = 2;
constexpr double kSmallestSize = 1e-3;
// A weak box may be nothing, so it must fit well.
constexpr double kWeakIou = 0.5;
// Matching boxes that all overlap takes cubic time, so each is weighed against only so many.
constexpr std::size_t kMostRivals = 500;

double Squared(double x) { return x * x; }

std::array<double, 4> CentreAndSize(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, std::max(kSmallestSize, box.x2 - box.x1),
          std::max(kSmallestSize, box.y2 - box.y1)};
}

// For each expected box, the detections that it overlaps by more than `least_iou`. It sweeps along
// the axis on which the detections are thinnest, so that boxes which lie apart are seldom compared.
std::vector<std::vector<Gain>> OverlapsOf(std::span<const Box> expected,
                                          std::span<const Detection> found, double least_iou) {
  double flatness = 0;
  for (const Detection& one : found)
    flatness += (one.box.x2 - one.box.x1) - (one.box.y2 - one.box.y1);
  const auto low = flatness > 0 ? &Box::y1 : &Box::x1;
  const auto high = flatness > 0 ? &Box::y2 : &Box::x2;

  struct Extent {
    double begin, end;
    bool is_found;
    std::size_t index;
    std::size_t rivals = 0;
  };
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < expected.size(); ++i)
    extents.push_back({expected[i].*low, expected[i].*high, false, i});
  for (std::size_t i = 0; i < found.size(); ++i)
    extents.push_back({found[i].box.*low, found[i].box.*high, true, i});
  std::ranges::sort(extents, {}, &Extent::begin);

  std::vector<std::vector<Gain>> overlaps(expected.size());
  std::array<std::vector<Extent>, 2> open;
  for (Extent& next : extents) {
    std::vector<Extent>& others = open[!next.is_found];
    std::erase_if(others, [&](const Extent& other) {
      return other.end <= next.begin || other.rivals == kMostRivals;
    });
    for (Extent& other : others) {
      if (next.rivals == kMostRivals) break;
      const std::size_t track = next.is_found ? other.index : next.index;
      const std::size_t box = next.is_found ? next.index : other.index;
      const double iou = Iou(expected[track], found[box].box);
      if (iou <= least_iou) continue;
      overlaps[track].push_back({box, iou});
      ++other.rivals;
      ++next.rivals;
    }
    open[next.is_found].push_back(next);
  }
  return overlaps;
}

}  // namespace

Tracker::Axis::Axis(double seen, double size)
    : place(seen),
      place_variance(Squared(2 * kBoxNoise * size)),
      speed_variance(Squared(kFirstSpeed * size)) {}

void Tracker::Axis::Predict(double seconds, double size) {
  place += seconds * speed;
  place_variance +=
      seconds * (2 * covariance + seconds * speed_variance + Squared(kPlaceDrift * size));
  covariance += seconds * speed_variance;
  speed_variance += seconds * Squared(kSpeedDrift * size);
}

void Tracker::Axis::Observe(double seen, double size) {
  const double variance = place_variance + Squared(kBoxNoise * size);
  const double surprise = (seen - place) / variance;
  place += place_variance * surprise;
  speed += covariance * surprise;
  speed_variance -= Squared(covariance) / variance;
  covariance -= place_variance * covariance / variance;
  place_variance -= Squared(place_variance) / variance;
}

Tracker::Track::Track(std::size_t id, const Box& box, double time)
    : number(id),
      axes([&] {
        const auto [x, y, width, height] = CentreAndSize(box);
        return std::array{Axis(x, width), Axis(y, height), Axis(width, width),
                          Axis(height, height)};
      }()),
      last_seen(time) {}

void Tracker::Track::Predict(double seconds) {
  for (std::size_t i = 0; i < axes.size(); ++i)
    axes[i].Predict(seconds, std::max(kSmallestSize, axes[2 + i % 2].place));
}

void Tracker::Track::Observe(const Box& box, double time) {
  const std::array<double, 4> seen = CentreAndSize(box);
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i].Observe(seen[i], seen[2 + i % 2]);
  last_seen = time;
  is_confirmed = true;
}

Box Tracker::Track::expected() const {
  const auto& [x, y, width, height] = axes;
  return {x.place - width.place / 2, y.place - height.place / 2, x.place + width.place / 2,
          y.place + height.place / 2};
}

std::vector<std::size_t> Tracker::Advance(double time, std::span<const Detection> found) {
  const double before = std::exchange(time_, time);
  std::erase_if(tracks_, [&](const Track& track) {
    return track.last_seen < before &&
           (!track.is_confirmed || before - track.last_seen > settings_.max_gap + kTimeSlack);
  });
  std::vector<Box> expected;
  for (Track& track : tracks_) {
    // A track that was not seen in the last frame keeps its size.
    if (track.last_seen < before) track.axes[2].speed = track.axes[3].speed = 0;
    track.Predict(time - before);
    expected.push_back(track.expected());
  }
  const std::vector<std::vector<Gain>> overlaps = OverlapsOf(expected, found, settings_.min_iou);

  std::vector<std::optional<std::size_t>> numbers(found.size());
  std::vector<bool> is_matched(tracks_.size());
  const auto is_confident = [&](std::size_t i) { return found[i].score >= settings_.confident; };
  const auto match = [&](bool confident, double least_iou, const auto& is_eligible) {
    std::vector<std::vector<Gain>> gains(tracks_.size());
    for (std::size_t t = 0; t < tracks_.size(); ++t) {
      if (is_matched[t] || !is_eligible(tracks_[t])) continue;
      for (const auto [i, iou] : overlaps[t]) {
        if (!numbers[i] && is_confident(i) == confident && iou > least_iou)
          gains[t].push_back({i, iou - least_iou});
      }
    }
    const std::vector<std::optional<std::size_t>> pairs = BestPairs(gains, found.size());
    for (std::size_t t = 0; t < tracks_.size(); ++t) {
      const std::optional<std::size_t> i = pairs[t];
      if (!i) continue;
      tracks_[t].Observe(found[*i].box, time);
      numbers[*i] = tracks_[t].number;
      is_matched[t] = true;
    }
  };
  match(true, settings_.min_iou, [](const Track& track) { return track.is_confirmed; });
  match(true, settings_.min_iou, [](const Track&) { return true; });
  match(false, std::max(kWeakIou, settings_.min_iou),
        [&](const Track& track) { return track.last_seen == before; });

  std::vector<std::size_t> all;
  for (std::size_t i = 0; i < found.size(); ++i) {
    all.push_back(numbers[i] ? *numbers[i] : next_number_++);
    if (!numbers[i] && is_confident(i)) tracks_.emplace_back(all.back(), found[i].box, time);
  }
  return all;
}

}  // namespace viva
