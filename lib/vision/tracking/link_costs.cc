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
constexpr double kUnseenSecondCost = 0.6;
constexpr double kUnlikeLabelCost = 4;
constexpr double kMissedLookCost = 0.7;  // For each unit of the logarithm of their number.
constexpr double kColourCost = 7;        // For each unit of the logarithm of their distance.
constexpr double kNeutralColourDistance = 1.4;
constexpr double kClosestColours = 0.7;
constexpr double kColourDoubt = 0.5;
constexpr double kLeavingSeconds = 0.6;
constexpr double kLeavingSpeed = 0.15;
constexpr double kNearEdge = 0.3;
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
  const double distance = std::max(kClosestColours, ColourDistance(a.colours, b.colours));
  return kColourCost * std::log(distance / kNeutralColourDistance) * weight /
         (weight + kColourDoubt);
}

// The distances from the last box to the frame's left, top, right and bottom.
std::array<double, 4> RoomAround(const ChainEnd& end, const CameraView& view) {
  const Box frame = view.ToScene({});
  const Box& box = end.last->box;
  return {box.x1 - frame.x1, box.y1 - frame.y1, frame.x2 - box.x2, frame.y2 - box.y2};
}

// Whether the thing is on its way out of the picture, or would be if the video ran backwards.
bool IsLeaving(const ChainEnd& end, const CameraView& next) {
  if (ShareWithin(end.last->box, next.ToScene({})) < 0.5) return true;
  const double seconds = std::max(kLeavingSeconds, std::abs(next.time - end.last->time));
  const Point velocity = end.motion.velocity();
  const std::array speeds = {-velocity.x, -velocity.y, velocity.x, velocity.y};
  const std::array<double, 4> room = RoomAround(end, next);
  for (std::size_t side = 0; side < room.size(); ++side) {
    if (speeds[side] > kLeavingSpeed * end.last->size() && speeds[side] * seconds > room[side])
      return true;
  }
  return false;
}

double CostOfEnd(const ChainEnd& end, std::size_t next, const TrackingScene& scene) {
  if (next >= scene.views.size() || scene.views[next].shot != scene.views[end.last->look].shot ||
      IsLeaving(end, scene.views[next]))
    return kEdgeEndCost;
  const bool is_near_edge =
      std::ranges::min(RoomAround(end, scene.views[next])) < kNearEdge * end.last->size();
  return is_near_edge ? (kEdgeEndCost + kInnerEndCost) / 2 : kInnerEndCost;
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
  const double unseen = scene.views[to - 1].time - tail.last->time;
  if (unseen > kBlinkSeconds && IsLeaving(tail, scene.views[from + 1]) &&
      IsLeaving(head, scene.views[to - 1]))
    return std::nullopt;
  const double cost = tail.motion.CostOfReaching(head.motion, seconds) +
                      kMissedLookCost * std::log(static_cast<double>(to - from)) +
                      kUnseenSecondCost * unseen + AppearanceCost(tail, head) +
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
  for (const BoxSighting* seen : chain) cost += seen->evidence;
  return cost;
}

}  // namespace viva
