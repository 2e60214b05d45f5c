#include "vision/tracking/wanted_looks.h"

#include <algorithm>
#include <cmath>

namespace viva {
namespace {

// The seconds between looks that are close enough: for anything, and to time a track's ends.
constexpr double kFinestStep = 0.14;
constexpr double kEndStep = 0.35;
// A box that overlaps its last one so much has stayed where it was.
constexpr double kStayingIou = 0.5;
constexpr double kSureCost = 5;
constexpr double kSureLead = 5;

}  // namespace

std::vector<std::size_t> WantedLooks(std::span<const SightingChain> tracks,
                                     std::span<const SightingChain> strays,
                                     std::span<const LinkDoubt> links, const TrackingScene& scene) {
  std::vector<std::size_t> wanted;
  const auto want_after = [&](std::size_t look, double step) {
    if (look + 1 < scene.views.size() && scene.views[look + 1].time - scene.views[look].time > step)
      wanted.push_back(look);
  };
  const auto want_around = [&](const SightingChain& chain) {
    const double step = chain.size() < 3 ? kFinestStep : kEndStep;
    if (chain.front()->look > 0) want_after(chain.front()->look - 1, step);
    want_after(chain.back()->look, step);
  };
  for (const SightingChain& chain : tracks) want_around(chain);
  for (const SightingChain& chain : strays) {
    if (std::ranges::any_of(chain, [](const BoxSighting* seen) {
          return seen->is_confident && seen->overlap < 0.5;
        }))
      want_around(chain);
  }
  for (const LinkDoubt& link : links) {
    if (Iou(link.from->box, link.to->box) > kStayingIou) continue;
    if (link.cost < kSureCost && link.lead > kSureLead) continue;
    const double step = link.to->look == link.from->look + 1 ? kFinestStep : kEndStep;
    want_after(link.from->look, step);
    want_after(link.to->look - 1, step);
  }
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  return wanted;
}

}  // namespace viva
