#include "vision/tracking/sightings.h"

#include <algorithm>
#include <functional>

#include "core/interrupt.h"
#include "vision/tracking/nearest.h"

namespace viva {
namespace {

constexpr double kThinnestBox = 1e-3;
// A side that is this near the frame's edge, in sizes of the box, may have been cut off by it.
constexpr double kEdgeSlack = 0.05;
constexpr std::size_t kBoxesCompared = 16;
// A weak box that overlaps a better one of its kind so much, or lies so far within it, repeats it.
constexpr double kWeakRepeatIou = 0.5;
constexpr double kWeakPartShare = 0.85;
// How many times smaller than its thing the box of a part may be, by area.
constexpr double kSmallestPart = 8;

// The evidence of a box that is just confident, what it gains with the logit of its score, and
// what it loses if better boxes cover it.
constexpr double kConfidentEvidence = 3.75;
constexpr double kLogitEvidence = 0.6;
constexpr double kExplainedEvidence = 3;

// Models score on scales of their own, so a score is measured from the one that is confident.
double EvidenceOf(const BoxSighting& seen, double confident) {
  const auto logit = [](double score) {
    const double odds = std::clamp(score, 0.01, 0.999);
    return std::log(odds / (1 - odds));
  };
  const double lead = std::clamp(logit(seen.found->score) - logit(confident), -3.0, 3.0);
  return kConfidentEvidence + kLogitEvidence * lead - kExplainedEvidence * seen.explained;
}

std::vector<BoxSighting> AllSightingsAt(const FrameLook& look, std::size_t number,
                                        const TrackingScene& scene) {
  std::vector<BoxSighting> all;
  for (std::size_t i = 0; i < look.found.size(); ++i) {
    const Detection& found = look.found[i];
    if (!std::isfinite(found.box.x1 + found.box.y1 + found.box.x2 + found.box.y2 + found.score))
      continue;
    Box box = Ordered(found.box);
    if (Area(box) == 0) continue;
    box.x2 = std::max(box.x2, box.x1 + kThinnestBox);
    box.y2 = std::max(box.y2, box.y1 + kThinnestBox);
    all.push_back({.look = number,
                   .detection = i,
                   .time = look.time,
                   .box = scene.views[number].ToScene(box),
                   .found = &found,
                   .kind = LabelKind(found.label),
                   .is_confident = found.score >= scene.settings.confident,
                   .is_clipped_x = std::min(box.x1, 1 - box.x2) < kEdgeSlack * (box.x2 - box.x1),
                   .is_clipped_y = std::min(box.y1, 1 - box.y2) < kEdgeSlack * (box.y2 - box.y1),
                   .colours = ColoursIn(look.appearance, i)});
    if (i < look.embeddings.size()) all.back().embedding = look.embeddings[i];
    all.back().embedding_decides = look.embeddings_decide;
  }
  return all;
}

bool RepeatsBox(const BoxSighting& worse, const BoxSighting& better) {
  const double iou = Iou(worse.box, better.box);
  if (iou == 0) return false;
  if (iou > DuplicateIou(worse.kind, better.kind, AreAlike(worse, better))) return true;
  return !worse.is_confident && MayShareThing(worse, better) &&
         (iou > kWeakRepeatIou || ShareWithin(worse.box, better.box) > kWeakPartShare);
}

}  // namespace

bool AreAlike(const BoxSighting& a, const BoxSighting& b) {
  return a.kind.Resembles(b.kind) || (a.kind.is_person() && b.kind.is_person()) ||
         a.found->label == b.found->label;
}

bool MayShareThing(const BoxSighting& a, const BoxSighting& b) {
  return AreAlike(a, b) &&
         std::max(Area(a.box), Area(b.box)) < kSmallestPart * std::min(Area(a.box), Area(b.box));
}

std::vector<BoxSighting> SightingsIn(std::span<const FrameLook> looks, const TrackingScene& scene) {
  std::vector<BoxSighting> kept;
  for (std::size_t look = 0; look < looks.size(); ++look) {
    CheckInterrupt();
    std::vector<BoxSighting> all = AllSightingsAt(looks[look], look, scene);
    std::ranges::stable_sort(all, std::greater(),
                             [](const BoxSighting& one) { return one.found->score; });
    std::vector<NearestPoints::Entry> centres;
    for (std::size_t i = 0; i < all.size(); ++i) centres.push_back({all[i].centre(), i});
    const NearestPoints nearest(std::move(centres));

    std::vector<bool> is_repeat(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::vector<std::size_t> near = nearest.Near(all[i].centre(), kBoxesCompared);
      is_repeat[i] = std::ranges::any_of(near, [&](std::size_t other) {
        return other < i && !is_repeat[other] && RepeatsBox(all[i], all[other]);
      });
      if (is_repeat[i]) continue;
      for (const std::size_t other : near) {
        if (other != i && all[other].is_confident && !RepeatsBox(all[other], all[i]))
          all[i].overlap = std::max(all[i].overlap, ShareWithin(all[i].box, all[other].box));
        if (other < i && !is_repeat[other] && MayShareThing(all[i], all[other]))
          all[i].explained =
              std::min(1.0, all[i].explained + ShareWithin(all[i].box, all[other].box));
      }
      all[i].evidence = EvidenceOf(all[i], scene.settings.confident);
      kept.push_back(all[i]);
    }
  }
  return kept;
}

}  // namespace viva
