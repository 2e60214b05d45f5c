#include <algorithm>

#include "vision/shots/transitions.h"

namespace viva {
namespace {

constexpr double kLongestFlashSeconds = 0.4;

bool IsMuchBrighter(const View& view, const View& other) {
  return view.brightness > 1.15F * other.brightness + 3;
}

// Whether a bright frame is its neighbour under a flash, and not a short shot of something else.
// `change` is that between the two.
bool IsWashedOut(const View& flash, const View& neighbour, float change) {
  const auto clipped = std::ranges::count_if(flash.cells, [](float level) { return level > 245; });
  // The brighter the flash, the more of the texture it may hide.
  const float most_change = flash.brightness > 1.4F * neighbour.brightness ? 0.7F : 0.35F;
  return change < most_change || clipped > ShotSignal::kCells / 5 ||
         LikenessInOtherLight(flash, neighbour) > 0.5F;
}

// The flash that begins at `first`, if one does.
std::optional<Transition> FlashFrom(const Views& views, int first) {
  const View& before = views[first - 1];
  const View& flash = views[first];
  if (flash.is_damaged && !before.is_damaged) {
    int end = first;
    while (end < views.size() - 1 && views[end + 1].is_damaged) ++end;
    return Transition{first - 1, end};
  }
  const bool is_bright = IsMuchBrighter(flash, before);
  if (!is_bright && !(flash.IsBlank() && !before.IsBlank())) return std::nullopt;
  const int last = std::min(views.size() - 1, first + views.FramesIn(kLongestFlashSeconds));
  for (int end = first + 1; end <= last; ++end) {
    const View& inside = views[end - 1];
    if (flash.IsBlank() && inside.IsBlank() && !views[end].IsBlank() && !before.IsBlank())
      return Transition{first - 1, end};
    if (end > first + 2 && IsMuchBrighter(inside, views[end - 2])) break;
    if (!is_bright || !IsMuchBrighter(inside, views[end])) continue;
    // A flash may die down over a few frames.
    while (end < last && IsMuchBrighter(views[end], views[end + 1]) && views[end + 1].change < 0.7F)
      ++end;
    if (IsWashedOut(flash, before, flash.change)) return Transition{first - 1, end};
    // A shot may begin with a flash. Its cut is then found as any other.
    if (end <= first + 3 && IsWashedOut(inside, views[end], views[end].change))
      return Transition{first, end};
    break;
  }
  return std::nullopt;
}

// How far the view moves in a frame, next to `place` in the direction `way`. Further flashes are
// passed over.
float PaceBeside(const Views& views, int place, int way) {
  constexpr int kFrames = 3;
  float pace = 0;
  for (int i = 0; i < kFrames; ++i, place += way) {
    const View& one = views[place];
    const View& next = views[place + way];
    if (IsMuchBrighter(one, next) || IsMuchBrighter(next, one) || next.IsBlank()) break;
    pace = std::max(pace, ViewDistance(one, next));
  }
  return pace;
}

// Whether the views on the two sides are further apart than motion would take them.
bool HidesCut(const Views& views, int before, int after) {
  bool is_broken = false;
  for (int place = before + 1; place <= after; ++place)
    is_broken |= views[place].change > 0.5F || views[place].is_damaged;
  if (!is_broken) return false;
  const float pace = std::max(PaceBeside(views, before, -1), PaceBeside(views, after, 1));
  const float moved = pace * static_cast<float>(std::min(after - before, 6));
  return views.Distance(before, after) > 1.2F * moved + 0.7F * views.Scale(before, after) &&
         LikenessInOtherLight(views[before], views[after]) < 0.5F;
}

}  // namespace

std::vector<Transition> FindFlashes(const Views& views) {
  std::vector<Transition> flashes;
  for (int first = 1; first < views.size(); ++first) {
    std::optional<Transition> flash = FlashFrom(views, first);
    if (!flash) continue;
    if (flash->before < first && HidesCut(views, flash->before, flash->after))
      flash->boundary =
          views[first].change > views[flash->after].change + 0.2F ? first : flash->after;
    first = flashes.emplace_back(*flash).after;
  }
  return flashes;
}

}  // namespace viva
