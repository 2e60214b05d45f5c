#include "vision/tracking/link_costs.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/values.h"

namespace viva {
namespace {

constexpr double kRememberedSeconds = 3;
constexpr double kColourMemorySeconds = 1.5;
constexpr int kLongestLead = 5;

constexpr double kInnerEndCost = 9;
constexpr double kEdgeEndCost = 4;
constexpr double kConfidentMistakeCost = 4;
constexpr double kWeakMistakeCost = 1.5;
constexpr double kUnlikeLabelCost = 4;
constexpr double kMissedLookCost = 0.7;  // For each unit of the logarithm of their number.
constexpr double kColourCost = 4;        // For each unit of the logarithm of their distance.
constexpr double kNeutralColourDistance = 1.2;
constexpr double kNeutralCosine = 0.3;
constexpr double kCosineCost = 40;
// A thing at the frame's edge may be unseen for this long without having left.
constexpr double kBlinkSeconds = 0.5;

template <typename Sightings>
ChainEnd EndAfter(const Sightings& inward) {
  const double time = (*inward.begin())->time;
  auto from = inward.begin();
  for (int count = 1; std::next(from) != inward.end(); ++count, ++from) {
    if (count >= 3 && std::abs((*from)->time - time) >= kRememberedSeconds) break;
  }
  ChainEnd end(**from);
  while (from != inward.begin()) end.Add(**--from);
  return end;
}

void RememberLooks(const BoxSighting& seen, double seconds, ChainEnd& end) {
  if (!seen.embedding.empty()) end.embedding = seen.embedding;
  if (!seen.colours) return;
  // A box that another overlaps shows some of the other's colours.
  const double weight = std::max(0.02, 1 - 2 * seen.overlap) * (seen.is_confident ? 1 : 0.5) *
                        (seen.is_clipped_x || seen.is_clipped_y ? 0.3 : 1);
  end.colour_weight =
      end.colour_weight * std::exp(-std::min(seconds, 1.0) / kColourMemorySeconds) + weight;
  const auto share = static_cast<float>(weight / end.colour_weight);
  for (std::size_t i = 0; i < end.colours.size(); ++i)
    end.colours[i] += share * ((*seen.colours)[i] - end.colours[i]);
}

double AppearanceCost(const ChainEnd& a, const ChainEnd& b) {
  if (!a.embedding.empty() && a.embedding.size() == b.embedding.size()) {
    const auto dot = [](std::span<const float> x, std::span<const float> y) {
      return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
    };
    const double lengths = std::sqrt(dot(a.embedding, a.embedding) * dot(b.embedding, b.embedding));
    if (lengths > 0) {
      const double cosine = dot(a.embedding, b.embedding) / lengths;
      return std::max(-4.0, kCosineCost * (kNeutralCosine - cosine));
    }
  }
  const double weight = std::min(a.colour_weight, b.colour_weight);
  if (weight == 0) return 0;
  const double distance = std::max(0.6, ColourDistance(a.colours, b.colours));
  return kColourCost * std::log(distance / kNeutralColourDistance) * 1.5 * weight / (weight + 0.5);
}

// Whether the thing is on its way out of the picture, or would be if the video ran backwards.
bool IsLeaving(const ChainEnd& end, const CameraView& next) {
  const double seconds = std::max(kBlinkSeconds, std::abs(next.time - end.last->time));
  const Box frame = next.ToScene({});
  const double now = ShareWithin(end.motion.Expected(0), frame);
  const double then = ShareWithin(end.motion.Expected(seconds), frame);
  return then < 0.5 || then < now - 0.15;
}

double CostOfEnd(const ChainEnd& end, std::size_t next, const TrackingScene& scene) {
  if (next >= scene.views.size() || scene.views[next].shot != scene.views[end.last->look].shot)
    return kEdgeEndCost;
  const bool is_at_edge = IsLeaving(end, scene.views[next]);
  if (is_at_edge) return kEdgeEndCost;
  return end.last->is_clipped_x || end.last->is_clipped_y ? (kEdgeEndCost + kInnerEndCost) / 2
                                                          : kInnerEndCost;
}

}  // namespace

ChainEnd::ChainEnd(const BoxSighting& first) : last(&first), motion(first), named(&first) {
  RememberLooks(first, 0, *this);
}

void ChainEnd::Add(const BoxSighting& next) {
  const double seconds = std::abs(next.time - last->time);
  last = &next;
  motion.Add(next, seconds);
  RememberLooks(next, seconds, *this);
  lead = std::min(kLongestLead, lead + (AreAlike(*named, next) ? 1 : -1));
  if (lead > 0) return;
  named = &next;
  lead = 1;
}

ChainEnd TailOf(const SightingChain& chain) { return EndAfter(std::views::reverse(chain)); }

ChainEnd HeadOf(const SightingChain& chain) { return EndAfter(chain); }

bool IsWithinGap(std::size_t from, std::size_t to, const TrackingScene& scene) {
  return to < scene.views.size() && scene.views[from].shot == scene.views[to].shot &&
         scene.views[to - 1].time - scene.views[from].time <= scene.settings.max_gap + kTimeSlack;
}

std::optional<double> LinkCost(const ChainEnd& tail, const ChainEnd& head,
                               const TrackingScene& scene) {
  const std::size_t from = tail.last->look;
  const std::size_t to = head.last->look;
  if (!IsWithinGap(from, to, scene)) return std::nullopt;
  const double seconds = head.last->time - tail.last->time;
  if (scene.settings.min_iou > 0 &&
      Iou(tail.motion.Expected(seconds), head.last->box) < scene.settings.min_iou)
    return std::nullopt;
  if (to > from + 1 && seconds > kBlinkSeconds && IsLeaving(tail, scene.views[from + 1]) &&
      IsLeaving(head, scene.views[to - 1]))
    return std::nullopt;
  const double cost = tail.motion.CostOfReaching(head.motion, seconds) +
                      kMissedLookCost * std::log(static_cast<double>(to - from)) +
                      AppearanceCost(tail, head) +
                      (AreAlike(*tail.named, *head.named) ? 0 : kUnlikeLabelCost);
  return cost < 2 * kInnerEndCost ? std::optional(cost) : std::nullopt;
}

double EndingCost(const ChainEnd& tail, const TrackingScene& scene) {
  return CostOfEnd(tail, tail.last->look + 1, scene);
}

double StartingCost(const ChainEnd& head, const TrackingScene& scene) {
  return head.last->look == 0 ? kEdgeEndCost : CostOfEnd(head, head.last->look - 1, scene);
}

double MistakeCost(const SightingChain& chain) {
  double cost = 0;
  for (const BoxSighting* seen : chain)
    cost +=
        (seen->is_confident ? kConfidentMistakeCost : kWeakMistakeCost) * (1 - seen->overlap / 2);
  return cost;
}

}  // namespace viva
