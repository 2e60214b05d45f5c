#include "vision/tracking/pruning.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/interrupt.h"
#include "vision/tracking/link_costs.h"
#include "vision/tracking/nearest.h"

namespace viva {
namespace {

// A thing that stays where it is must be seen with confidence for this long.
constexpr double kShortestStay = 0.75;
// Weak boxes that go on for long, and are confident now and then, are of something that only looks
// like a thing. So this share of them must be confident, or this many seconds.
constexpr double kConfidentShare = 0.3;
constexpr double kConvincingStay = 10;
// One that travels so many of its sizes need be seen only three times, and with half that share.
constexpr double kConvincingTravel = 2;
// A close thing has no room for that, and need travel only this share of the picture's shorter
// side.
constexpr double kConvincingShareOfSide = 0.4;
// A box echoes another if either lies so far within the other.
constexpr double kEchoShare = 0.65;
constexpr double kEchoedSightings = 0.7;
// A chain that comes from nowhere and goes nowhere echoes more readily, and must stay for longer.
constexpr double kInnerEchoShare = 0.35;
constexpr double kInnerEchoedSightings = 0.5;
constexpr double kInnerStay = 1.5;
constexpr std::size_t kEchoesCompared = 8;

// The seconds for which a look stands: halfway to each of its neighbours.
double SecondsOfLook(std::size_t look, const TrackingScene& scene) {
  const std::size_t before = look - std::min<std::size_t>(look, 1);
  const std::size_t after = std::min(look + 1, scene.views.size() - 1);
  return (scene.views[after].time - scene.views[before].time) /
         std::max(1.0, static_cast<double>(after - before));
}

}  // namespace

bool IsConvincing(const SightingChain& chain, const TrackingScene& scene) {
  double seconds = 0;
  double confident_seconds = 0;
  for (const BoxSighting* seen : chain) {
    const double lasting = SecondsOfLook(seen->look, scene);
    seconds += lasting;
    if (seen->is_confident) confident_seconds += lasting * (1 - seen->explained);
  }
  if (std::ranges::none_of(chain, &BoxSighting::is_confident)) return false;
  const BoxSighting& first = *chain.front();
  const BoxSighting& last = *chain.back();
  // A thing that makes up most of the picture's detail passes for a pan, so its way across the
  // picture counts as well as its way across the scene.
  const Point from = scene.views[first.look].corner;
  const Point to = scene.views[last.look].corner;
  const double across = last.centre().x - first.centre().x;
  const double down = last.centre().y - first.centre().y;
  const double travel = std::max(std::hypot(across, down),
                                 std::hypot(across - (to.x - from.x), down - (to.y - from.y)));
  const double far =
      std::min(kConvincingTravel * std::min(first.size(), last.size()),
               kConvincingShareOfSide * std::min(1.0, scene.views[first.look].aspect));
  if (chain.size() >= 3 && travel > far)
    return confident_seconds >= std::min(kConfidentShare * seconds / 2, kShortestStay);
  // A shot may be too short for anything to stay long in it.
  const auto shot =
      std::ranges::equal_range(scene.views, scene.views[first.look].shot, {}, &CameraView::shot);
  const double needed = std::min(ComesFromNowhere(chain, scene) ? kInnerStay : kShortestStay,
                                 (shot.back().time - shot.front().time) / 2);
  return confident_seconds >= std::clamp(kConfidentShare * seconds, needed, kConvincingStay);
}

void DropEchoes(std::vector<SightingChain>& chains, const TrackingScene& scene) {
  std::ranges::stable_sort(chains, std::greater(), [](const SightingChain& chain) {
    return std::ranges::count_if(chain, &BoxSighting::is_confident);
  });
  std::vector<std::pair<const BoxSighting*, std::size_t>> all;
  std::vector<std::vector<NearestPoints::Entry>> centres(scene.views.size());
  for (std::size_t i = 0; i < chains.size(); ++i) {
    for (const BoxSighting* seen : chains[i]) {
      centres[seen->look].push_back({seen->centre(), all.size()});
      all.emplace_back(seen, i);
    }
  }
  const std::vector<NearestPoints> nearest(centres.begin(), centres.end());
  for (std::size_t i = 0; i < chains.size(); ++i) {
    CheckInterrupt();
    const bool is_inner = ComesFromNowhere(chains[i], scene);
    const auto echoes = std::ranges::count_if(chains[i], [&](const BoxSighting* seen) {
      return std::ranges::any_of(
          nearest[seen->look].Near(seen->centre(), kEchoesCompared), [&](std::size_t near) {
            const auto [other, chain] = all[near];
            return chain < i && !chains[chain].empty() && MayShareThing(*seen, *other) &&
                   std::max(ShareWithin(seen->box, other->box),
                            ShareWithin(other->box, seen->box)) >
                       (is_inner ? kInnerEchoShare : kEchoShare);
          });
    });
    if (static_cast<double>(echoes) > (is_inner ? kInnerEchoedSightings : kEchoedSightings) *
                                          static_cast<double>(chains[i].size()))
      chains[i].clear();
  }
  std::erase_if(chains, [](const SightingChain& chain) { return chain.empty(); });
}

}  // namespace viva
