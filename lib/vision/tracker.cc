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
// Matching takes cubic time, so further boxes of a frame are tracks of their own.
constexpr std::size_t kMostBoxesMatched = 500;

double Squared(double x) { return x * x; }

std::array<double, 4> CentreAndSize(const Box& box) {
  return {(box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2, std::max(kSmallestSize, box.x2 - box.x1),
          std::max(kSmallestSize, box.y2 - box.y1)};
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
  for (Track& track : tracks_) {
    // What is hidden keeps its size.
    if (track.last_seen < before) track.axes[2].speed = track.axes[3].speed = 0;
    track.Predict(time - before);
  }

  std::vector<std::optional<std::size_t>> numbers(found.size());
  std::vector<bool> is_matched(tracks_.size());
  const auto is_confident = [&](std::size_t i) { return found[i].score >= settings_.confident; };
  const auto match = [&](bool confident, double least_iou, const auto& is_eligible) {
    std::vector<std::vector<double>> gains;
    for (std::size_t t = 0; t < tracks_.size(); ++t) {
      std::vector<double>& row = gains.emplace_back(std::min(found.size(), kMostBoxesMatched));
      if (is_matched[t] || !is_eligible(tracks_[t])) continue;
      const Box expected = tracks_[t].expected();
      for (std::size_t i = 0; i < row.size(); ++i) {
        if (!numbers[i] && is_confident(i) == confident)
          row[i] = Iou(expected, found[i].box) - least_iou;
      }
    }
    for (const auto& [t, i] : BestPairs(gains)) {
      tracks_[t].Observe(found[i].box, time);
      numbers[i] = tracks_[t].number;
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
    if (!numbers[i] && is_confident(i) && tracks_.size() < 2 * kMostBoxesMatched)
      tracks_.emplace_back(all.back(), found[i].box, time);
  }
  return all;
}

}  // namespace viva
