#include "vision/tracking/link_costs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>

#include "core/values.h"

namespace viva {
namespace {

// The memory of a chain's end: of its motion, of its colours, and of its label in sightings.
constexpr double kRememberedSeconds = 3;
constexpr double kColourMemorySeconds = 3;
constexpr int kLongestLead = 5;

// The cost of a track's end in the middle of the picture and at its edge, and of the worst link.
constexpr double kInnerEndCost = 12;
constexpr double kEdgeEndCost = 3;
constexpr double kDearestLink = 17;

// The costs of going unseen. For the logarithm of the looks missed, and for each second: of any
// thing, of one that was seen only once, and of one at rest. For turning back meanwhile, by the
// product of the paces.
constexpr double kMissedLookCost = 0.7;
constexpr double kUnseenSecondCost = 0.6;
constexpr double kGlimpsedSecondCost = 2.7;
constexpr double kRestingSecondCost = 0.2;
constexpr double kTurnCost = 3.5;

// A thing rests if it is slower than this, in sizes a second, and keeps this overlap with itself.
constexpr double kRestingPace = 0.3;
constexpr double kRestingIou = 0.5;
constexpr double kLongRestSeconds = 3;

// A thing leaves if it would pass the frame's edge within this time of the next look, at that pace
// at least.
constexpr double kLeavingSeconds = 0.5;
constexpr double kLeavingPace = 0.15;
constexpr double kNearEdge = 0.5;  // In sizes of the box.
// A thing at the frame's edge may be unseen for this long without having left.
constexpr double kBlinkSeconds = 0.5;

// Colours and embeddings cost nothing at their neutral values, and so much for each unit beyond.
constexpr double kNeutralColourDistance = 1.4;
constexpr double kColourCost = 5;
constexpr double kNeutralCosine = 0.3;
constexpr double kCosineCost = 40;
// Different things can look just alike, so likeness saves no more than these allow.
constexpr double kClosestColours = 0.7;
constexpr double kBestAppearance = 4;
constexpr double kColourDoubt = 0.5;  // The weight of sightings at which colours count by half.
constexpr double kUnlikeLabelCost = 4;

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

void RememberAppearance(const BoxSighting& seen, double seconds, ChainEnd& end) {
  if (!seen.embedding.empty()) end.embedding = seen.embedding;
  if (!seen.colours) return;
  // A box that another overlaps shows some of the other's colours.
  const double weight = std::max(0.02, 1 - 2 * seen.overlap) * (seen.is_confident ? 1 : 0.5) *
                        (seen.is_clipped_x || seen.is_clipped_y ? 0.3 : 1);
  // Colours are forgotten only as fast as others are seen, so they outlast a long occlusion.
  end.colour_weight =
      end.colour_weight * std::exp(-weight * std::min(seconds, 1.0) / kColourMemorySeconds) +
      weight;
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
      if (cosine < kNeutralCosine && a.last->embedding_decides) return INFINITY;
      return std::max(-kBestAppearance, kCosineCost * (kNeutralCosine - cosine));
    }
  }
  const double weight = std::min(a.colour_weight, b.colour_weight);
  if (weight == 0) return 0;
  const double distance = std::max(kClosestColours, ColourDistance(a.colours, b.colours));
  return kColourCost * (distance - kNeutralColourDistance) * weight / (weight + kColourDoubt);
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
  const double seconds = kLeavingSeconds + std::abs(next.time - end.last->time);
  const Point velocity = end.motion.velocity();
  const std::array speeds = {-velocity.x, -velocity.y, velocity.x, velocity.y};
  const std::array<double, 4> room = RoomAround(end, next);
  for (std::size_t side = 0; side < room.size(); ++side) {
    if (speeds[side] > kLeavingPace * end.last->size() && speeds[side] * seconds > room[side])
      return true;
  }
  return false;
}

bool IsNearEdge(const ChainEnd& end, const CameraView& view) {
  return std::ranges::min(RoomAround(end, view)) < kNearEdge * end.last->size();
}

// Whether the thing was out of the picture between the two.
bool WasAway(const ChainEnd& tail, const ChainEnd& head, const TrackingScene& scene) {
  const CameraView& after = scene.views[tail.last->look + 1];
  const CameraView& before = scene.views[head.last->look - 1];
  if (IsLeaving(tail, after)) return IsLeaving(head, before) || IsNearEdge(head, before);
  return IsNearEdge(tail, after) && IsLeaving(head, before);
}

bool RestsBetween(const ChainEnd& tail, const ChainEnd& head) {
  return std::max(tail.motion.pace(), head.motion.pace()) < kRestingPace &&
         Iou(tail.motion.Expected(0), head.motion.Expected(0)) > kRestingIou;
}

// The cost of a thing's being missed for `seconds` between the two.
double UnseenCost(const ChainEnd& tail, const ChainEnd& head, double seconds) {
  const auto looks = static_cast<double>(head.last->look - tail.last->look);
  const double cost = kMissedLookCost * std::log(looks);
  if (RestsBetween(tail, head)) return cost + kRestingSecondCost * seconds;
  // What vanishes at a door or in the distance is seldom what comes from there soon after.
  const Point going = tail.motion.velocity();
  const Point back = head.motion.velocity();
  const double turn =
      (going.x * back.x + going.y * back.y) / (tail.last->size() * head.last->size());
  return cost + kTurnCost * std::max(0.0, turn) * std::min(1.0, seconds) +
         seconds *
             (kUnseenSecondCost + kGlimpsedSecondCost / std::min(tail.sightings, head.sightings));
}

double CostOfEnd(const ChainEnd& end, std::size_t next, const TrackingScene& scene) {
  if (next >= scene.views.size() || scene.views[next].shot != scene.views[end.last->look].shot ||
      IsLeaving(end, scene.views[next]))
    return kEdgeEndCost;
  const bool is_near_edge = IsNearEdge(end, scene.views[next]);
  // Too few sightings cannot show that a thing is not leaving.
  if (is_near_edge && end.sightings < 3) return kEdgeEndCost;
  // A thing that fades may well be lost.
  const double surprise = (is_near_edge ? 0.5 : 1) * (1 + end.confidence) / 2;
  return std::lerp(kEdgeEndCost, kInnerEndCost, surprise);
}

}  // namespace

ChainEnd::ChainEnd(const BoxSighting& first)
    : last(&first), motion(first), named(&first), confidence(first.is_confident ? 1 : 0) {
  RememberAppearance(first, 0, *this);
}

void ChainEnd::Add(const BoxSighting& next) {
  const double seconds = std::abs(next.time - last->time);
  last = &next;
  ++sightings;
  motion.Add(next, seconds);
  RememberAppearance(next, seconds, *this);
  confidence = std::lerp(confidence, next.is_confident ? 1.0 : 0.0, std::min(0.5, seconds));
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
  if (unseen > kBlinkSeconds && WasAway(tail, head, scene) && !RestsBetween(tail, head))
    return std::nullopt;
  // What rests does not wander further for resting longer.
  const bool rests_long = seconds > kLongRestSeconds && RestsBetween(tail, head);
  double cost = tail.motion.CostOfReaching(head.motion, rests_long ? kLongRestSeconds : seconds);
  if (to > from + 1) cost += UnseenCost(tail, head, unseen);
  // Labels flicker. They matter only where there may be a second thing, such as a rider's bicycle.
  const bool is_alone = to == from + 1 && std::max(tail.last->overlap, head.last->overlap) == 0;
  if (!is_alone && !AreAlike(*tail.named, *head.named)) cost += kUnlikeLabelCost;
  if (cost > kDearestLink + kBestAppearance) return std::nullopt;
  cost += AppearanceCost(tail, head);
  return cost < kDearestLink ? std::optional(cost) : std::nullopt;
}

double EndingCost(const ChainEnd& tail, const TrackingScene& scene) {
  return CostOfEnd(tail, tail.last->look + 1, scene);
}

double StartingCost(const ChainEnd& head, const TrackingScene& scene) {
  return head.last->look == 0 ? kEdgeEndCost : CostOfEnd(head, head.last->look - 1, scene);
}

bool ComesFromNowhere(const SightingChain& chain, const TrackingScene& scene) {
  return std::min(StartingCost(HeadOf(chain), scene), EndingCost(TailOf(chain), scene)) >
         kEdgeEndCost;
}

double MistakeCost(const SightingChain& chain) {
  double cost = 0;
  for (const BoxSighting* seen : chain) cost += seen->evidence;
  return cost;
}

}  // namespace viva
