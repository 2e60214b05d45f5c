#include "vision/tracking/smoothing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <utility>

#include "core/median.h"
#include "vision/tracking/boundary.h"
#include "vision/tracking/motion.h"

namespace viva {
namespace {

// The change in a second of a side's speed: in sizes of the box, and as a share of that speed.
constexpr double kSideRestingDrift = 0.22;
constexpr double kSideMovingDrift = 0.75;
// The bounds of a side's jitter, in extents of the box, and the sightings each way that show it.
constexpr double kLeastJitter = 0.005;
constexpr double kMostJitter = 0.15;
constexpr std::size_t kJitterSightings = 8;
constexpr double kDeviationOfMedian = 1.3;
// A box whose extent is not the median of these seconds each way has lost or gained a part.
constexpr double kExtentSeconds = 2;
constexpr int kSmoothingPasses = 3;
// A thing rests while its sides stay within so many extents, and so much of the frame's height, for
// at least so many seconds.
constexpr double kRestingExtents = 0.15;
constexpr double kWidestRest = 0.03;
constexpr double kShortestRest = 3;
constexpr double kSlowStraying = 0.6;
constexpr double kEasingSeconds = 0.5;

struct BoxSide {
  double Box::* place;
  double Box::* opposite;
};
constexpr std::array<BoxSide, 4> kBoxSides = {
    {{&Box::x1, &Box::x2}, {&Box::y1, &Box::y2}, {&Box::x2, &Box::x1}, {&Box::y2, &Box::y1}}};

double ExtentAcross(const Box& box, BoxSide side) {
  return std::abs(box.*side.place - box.*side.opposite);
}

// The variance of each sighting's error in one side. It is measured from the boxes themselves, so
// that a good detector is believed.
std::vector<double> SideVariances(const SightingChain& chain, BoxSide side) {
  const std::size_t count = chain.size();
  std::vector<double> extents;
  std::vector<double> jitters;
  for (std::size_t i = 0; i < count; ++i) {
    extents.push_back(ExtentAcross(chain[i]->box, side));
    const std::size_t middle = std::clamp<std::size_t>(i, 1, count - 2);
    const BoxSighting& before = *chain[middle - 1];
    const BoxSighting& after = *chain[middle + 1];
    const double share = (chain[middle]->time - before.time) / (after.time - before.time);
    jitters.push_back(std::abs(chain[middle]->box.*side.place -
                               std::lerp(before.box.*side.place, after.box.*side.place, share)));
  }
  std::vector<double> variances;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i - std::min(i, kJitterSightings);
    const std::size_t end = std::min(count, i + kJitterSightings + 1);
    const double jitter =
        std::clamp(kDeviationOfMedian * UpperMedian(std::span(jitters).subspan(first, end - first)),
                   kLeastJitter * extents[i], kMostJitter * extents[i]) *
        (1 + chain[i]->overlap) * (chain[i]->is_confident ? 1 : 2);
    // As many each way, so that the median of a box that grows is its own extent.
    std::size_t reach = 0;
    while (reach < std::min(i, count - 1 - i) &&
           chain[i + reach]->time - chain[i - reach]->time < 2 * kExtentSeconds)
      ++reach;
    const double usual = UpperMedian(std::span(extents).subspan(i - reach, 2 * reach + 1));
    const double slip = extents[i] - usual;
    variances.push_back(jitter * jitter + slip * slip);
  }
  return variances;
}

// The smoother of Rauch, Tung and Striebel. Each pass takes the speeds from the one before, and
// doubts the sightings that lay far from it.
void SmoothSide(const SightingChain& chain, BoxSide side, std::span<Box> boxes) {
  const std::vector<double> variances = SideVariances(chain, side);
  std::vector<SteadyAxis> states;
  std::vector<SteadyAxis> predicted(chain.size());
  for (const BoxSighting* seen : chain)
    states.push_back({.place = seen->box.*side.place, .speed = 2 * seen->size()});
  for (int pass = 0; pass < kSmoothingPasses; ++pass) {
    SteadyAxis filter{.place = states[0].place, .place_variance = 1, .speed_variance = 100};
    for (std::size_t i = 0; i < chain.size(); ++i) {
      const double seen = chain[i]->box.*side.place;
      const double resting = kSideRestingDrift * chain[i]->size();
      const double moving = kSideMovingDrift * states[i].speed;
      const double off = seen - states[i].place;
      if (i > 0)
        filter.Predict(chain[i]->time - chain[i - 1]->time, resting * resting + moving * moving);
      predicted[i] = filter;
      filter.Observe(seen, variances[i] + off * off / 2);
      states[i] = filter;
    }
    for (std::size_t i = chain.size() - 1; i-- > 0;)
      states[i].Revise(chain[i + 1]->time - chain[i]->time, predicted[i + 1], states[i + 1]);
  }
  for (std::size_t i = 0; i < chain.size(); ++i) boxes[i].*side.place = states[i].place;
}

// How far the box has strayed from a place of rest. At 1 it has left.
double Straying(const Box& box, const Box& rest) {
  double most = 0;
  for (const BoxSide side : kBoxSides) {
    const double bound = std::min(kWidestRest, kRestingExtents * ExtentAcross(rest, side));
    most = std::max(most, std::abs(box.*side.place - rest.*side.place) / bound);
  }
  return most;
}

// Gives a thing one box for as long as it rests, so that it does not creep to and fro over a line.
void HoldRests(const SightingChain& chain, std::span<Box> boxes) {
  for (std::size_t first = 0; first < boxes.size();) {
    Box mean = boxes[first];
    std::size_t end = first + 1;
    for (; end < boxes.size() && Straying(boxes[end], mean) < 1; ++end)
      mean = BoxBetween(mean, boxes[end], 1 / static_cast<double>(end - first + 1));
    const std::size_t quarter = (end - first) / 4;
    // A slow thing is not at rest: it is well on its way between the first quarter and the last.
    if (chain[end - 1]->time - chain[first]->time < kShortestRest ||
        Straying(boxes[end - 1 - quarter], boxes[first + quarter]) > kSlowStraying) {
      first += 1 + quarter;
      continue;
    }
    // The hold sets in and lets go by degrees, so that the box does not jump.
    const double start = chain[first]->time - (first > 0 ? 0 : kEasingSeconds);
    const double stop = chain[end - 1]->time + (end < boxes.size() ? 0 : kEasingSeconds);
    for (; first < end; ++first) {
      const double within = std::min(chain[first]->time - start, stop - chain[first]->time);
      boxes[first] = BoxBetween(boxes[first], mean, std::min(1.0, within / kEasingSeconds));
    }
  }
}

}  // namespace

TrackPath SmoothPath(const SightingChain& chain, const TrackingScene& scene) {
  std::vector<Box> boxes;
  for (const BoxSighting* seen : chain) boxes.push_back(seen->box);
  if (chain.size() >= 3) {
    for (const BoxSide side : kBoxSides) SmoothSide(chain, side, boxes);
    HoldRests(chain, boxes);
  }
  TrackPath path;
  const auto add = [&](std::size_t look, std::optional<std::size_t> detection, const Box& box) {
    path.push_back({look, detection, Ordered(scene.views[look].ToFrame(box))});
  };
  for (std::size_t i = 0; i < chain.size(); ++i) {
    const BoxSighting& seen = *chain[i];
    for (std::size_t look = i > 0 ? chain[i - 1]->look + 1 : seen.look; look < seen.look; ++look) {
      const double share =
          (scene.views[look].time - chain[i - 1]->time) / (seen.time - chain[i - 1]->time);
      add(look, std::nullopt, BoxBetween(boxes[i - 1], boxes[i], share));
    }
    add(seen.look, seen.detection, boxes[i]);
  }
  return path;
}

}  // namespace viva
