#include "vision/tracking/smoothing.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace viva {
namespace {

// Sightings within this many seconds of a box have a say in it.
constexpr double kSmoothedSeconds = 0.7;
constexpr std::array kBoxSides = {&Box::x1, &Box::y1, &Box::x2, &Box::y2};

// Fits a line through time to each side of the boxes around the chain's i-th.
Box SmoothedBox(const SightingChain& chain, std::size_t i) {
  const double now = chain[i]->time;
  const auto time_of = [](const BoxSighting* seen) { return seen->time; };
  const std::span<const BoxSighting* const> near(
      std::ranges::upper_bound(chain, now - kSmoothedSeconds, {}, time_of),
      std::ranges::lower_bound(chain, now + kSmoothedSeconds, {}, time_of));
  Box box = chain[i]->box;
  for (const auto side : kBoxSides) {
    double total = 0, times = 0, squares = 0, places = 0, products = 0;
    for (const BoxSighting* seen : near) {
      const double time = seen->time - now;
      const double weight =
          (1 - std::abs(time) / kSmoothedSeconds) * (seen->is_confident ? 1 : 0.3);
      total += weight;
      times += weight * time;
      squares += weight * time * time;
      places += weight * seen->box.*side;
      products += weight * time * seen->box.*side;
    }
    const double determinant = total * squares - times * times;
    if (determinant > 1e-9) box.*side = (places * squares - products * times) / determinant;
  }
  return Ordered(box);
}

}  // namespace

TrackPath SmoothPath(const SightingChain& chain, const TrackingScene& scene) {
  TrackPath path;
  Box before;
  for (std::size_t i = 0; i < chain.size(); ++i) {
    const BoxSighting& seen = *chain[i];
    const Box box = SmoothedBox(chain, i);
    for (std::size_t look = i > 0 ? chain[i - 1]->look + 1 : seen.look; look < seen.look; ++look) {
      const double share =
          (scene.views[look].time - chain[i - 1]->time) / (seen.time - chain[i - 1]->time);
      Box between;
      for (const auto side : kBoxSides) between.*side = std::lerp(before.*side, box.*side, share);
      path.push_back({look, std::nullopt, scene.views[look].ToFrame(between)});
    }
    path.push_back({seen.look, seen.detection, scene.views[seen.look].ToFrame(box)});
    before = box;
  }
  return path;
}

}  // namespace viva
