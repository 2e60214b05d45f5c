#include "vision/tracking/wanted_looks.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "vision/tracking/link_costs.h"

namespace viva {
namespace {

// The seconds between looks that are close enough: for anything, and for the ends of a slow thing's
// track or of a gap in it.
constexpr double kFinestStep = 0.14;
constexpr double kCoarseStep = 0.55;
// Between looks that lie further apart, a thing may walk off, and another come to take its place.
constexpr double kVanishingStep = 1.1;
// In sizes of the box: how far a thing may move before its first look or after its last, and
// between two, where its path is taken to be straight.
constexpr double kEndStride = 0.5;
constexpr double kLongestStride = 3;
// A box that overlaps its last one so much has stayed where it was.
constexpr double kStayingIou = 0.5;
// A link is sure if it costs no more than this and leads its rivals by that, or if its thing has
// stayed and it costs no more than the last.
constexpr double kSureCost = 6;
constexpr double kSureLead = 5;
constexpr double kSureStayingCost = 8;

bool IsInDoubt(const LinkDoubt& link) {
  if (Iou(link.from->box, link.to->box) > kStayingIou) return link.cost > kSureStayingCost;
  const double stride = std::hypot(link.to->centre().x - link.from->centre().x,
                                   link.to->centre().y - link.from->centre().y);
  return link.cost > kSureCost || link.lead < kSureLead ||
         stride > kLongestStride * link.from->size();
}

}  // namespace

std::vector<std::size_t> WantedLooks(std::span<const SightingChain> tracks,
                                     std::span<const SightingChain> strays,
                                     std::span<const LinkDoubt> links, const TrackingScene& scene) {
  std::vector<std::size_t> wanted;
  const auto want_after = [&](std::size_t look, double step) {
    if (look + 1 < scene.views.size() && scene.views[look + 1].time - scene.views[look].time > step)
      wanted.push_back(look);
  };
  const auto step_beyond = [](const ChainEnd& end) {
    if (end.sightings < 3) return kFinestStep;
    return std::max(kFinestStep,
                    kEndStride / std::max(end.motion.pace(), kEndStride / kCoarseStep));
  };
  const auto want_around = [&](const SightingChain& chain) {
    if (chain.front()->look > 0) want_after(chain.front()->look - 1, step_beyond(HeadOf(chain)));
    want_after(chain.back()->look, step_beyond(TailOf(chain)));
  };
  for (const SightingChain& chain : tracks) want_around(chain);
  // A confident box that nothing explains may be a fast thing, or one whose next box was not
  // linked.
  for (const SightingChain& chain : strays) {
    const auto is_unexplained = [](const BoxSighting* seen) {
      return seen->is_confident && seen->explained < 0.5;
    };
    if (std::ranges::none_of(chain, is_unexplained)) continue;
    want_around(chain);
    // A chain that moves may lack only a few more confident boxes, which lie near those it has.
    if (Iou(chain.front()->box, chain.back()->box) > kStayingIou) continue;
    for (const BoxSighting* seen : chain | std::views::filter(is_unexplained)) {
      if (seen->look > 0) want_after(seen->look - 1, kFinestStep);
      want_after(seen->look, kFinestStep);
    }
  }
  for (const LinkDoubt& link : links) {
    const bool has_gap = link.to->look > link.from->look + 1;
    const bool is_in_doubt = IsInDoubt(link);
    if (!has_gap && !is_in_doubt) continue;
    const double step = !is_in_doubt ? kVanishingStep : has_gap ? kCoarseStep : kFinestStep;
    want_after(link.from->look, step);
    want_after(link.to->look - 1, step);
  }
  std::ranges::sort(wanted);
  wanted.erase(std::ranges::unique(wanted).begin(), wanted.end());
  return wanted;
}

}  // namespace viva
