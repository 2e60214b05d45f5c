#include "vision/phrase_boxes.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "core/shapes.h"
#include "vision/suppression.h"

namespace viva {
namespace {

// Intersections over union, above which two boxes show the same thing.
constexpr double kSameThingOfOnePhrase = 0.5;
constexpr double kSameThingOfTwoPhrases = 0.7;
// A box lies within another if this share of its area does.
constexpr double kShareWithin = 0.8;
// A box is a group if the things within it score this share of what it does.
constexpr double kMemberShareOfScore = 0.7;

bool LiesWithin(const Box& inner, const Box& outer) {
  return Area(Intersection(inner, outer)) >= kShareWithin * Area(inner);
}

void SortBestFirst(std::vector<Detection>& found) {
  std::ranges::sort(found, [](const Detection& a, const Detection& b) {
    return std::tie(b.score, a.label, a.box.x1, a.box.y1, a.box.x2, a.box.y2) <
           std::tie(a.score, b.label, b.box.x1, b.box.y1, b.box.x2, b.box.y2);
  });
}

// `repeats` compares two boxes.
std::vector<Detection> WithoutRepeats(std::vector<Detection> found, const auto& repeats) {
  return SuppressRepeats(std::move(found), [&](const Detection& better, const Detection& next) {
    return repeats(next.box, better.box);
  });
}

// Whether two separate things lie within the box.
bool IsGroupBox(const Detection& group, std::span<const Detection> all) {
  std::vector<Box> members;
  for (const Detection& other : all) {
    if (&other == &group || other.score < kMemberShareOfScore * group.score ||
        !LiesWithin(other.box, group.box))
      continue;
    const auto is_apart = [&](const Box& member) {
      return !LiesWithin(member, other.box) && !LiesWithin(other.box, member);
    };
    if (std::ranges::any_of(members, is_apart)) return true;
    members.push_back(other.box);
  }
  return false;
}

}  // namespace

std::vector<Detection> OneBoxForEachThing(std::vector<Detection> found) {
  std::erase_if(found, [](const Detection& each) { return Area(each.box) == 0; });
  SortBestFirst(found);
  const std::vector<Detection> distinct =
      WithoutRepeats(std::move(found),
                     [](const Box& a, const Box& b) { return Iou(a, b) > kSameThingOfOnePhrase; });
  std::vector<Detection> single;
  for (const Detection& each : distinct) {
    if (!IsGroupBox(each, distinct)) single.push_back(each);
  }
  return WithoutRepeats(std::move(single), [](const Box& a, const Box& b) {
    return LiesWithin(a, b) || LiesWithin(b, a);
  });
}

std::vector<Detection> OnePhraseForEachThing(std::vector<Detection> found) {
  SortBestFirst(found);
  return WithoutRepeats(std::move(found), [](const Box& a, const Box& b) {
    return Iou(a, b) > kSameThingOfTwoPhrases;
  });
}

}  // namespace viva
