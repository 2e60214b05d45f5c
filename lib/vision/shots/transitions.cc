// Fades and dissolves. In both, each frame is a blend of the views at the two ends.

#include "vision/shots/transitions.h"

#include <algorithm>
#include <cmath>

#include "core/median.h"

namespace viva {
namespace {

constexpr double kLongestDissolveSeconds = 3;

// How a view lies to the straight way from one view to another, as shares of that way.
struct Blend {
  float progress = 0;
  float error = 0;
};

Blend BlendOf(const View& from, const View& view, const View& to) {
  float along = 0;
  float length = 1;
  float moved = 0;
  for (int i = 0; i < ShotSignal::kCells; ++i) {
    const float way = to.cells[i] - from.cells[i];
    const float gone = view.cells[i] - from.cells[i];
    along += way * gone;
    length += way * way;
    moved += gone * gone;
  }
  const float progress = along / length;
  return {progress, std::sqrt(std::max(0.0F, moved / length - progress * progress))};
}

// The last frame to which the detail keeps rising from `foot`, in the direction `way`.
int TopOfRamp(const Views& views, int foot, int way) {
  const int longest = views.FramesIn(kLongestFadeSeconds);
  const int stall = std::max(3, views.FramesIn(0.15));
  int top = foot;
  for (int i = 1; i <= longest && i - way * (top - foot) <= stall; ++i) {
    const int place = foot + way * i;
    if (place < 0 || place >= views.size()) break;
    if (views[place].detail > 1.02F * views[top].detail + 0.01F) top = place;
  }
  return top;
}

// Whether the picture at `top` comes evenly out of the black or white at `foot`.
bool IsFadeRamp(const Views& views, int foot, int top) {
  const View& faint = views[foot];
  const View& full = views[top];
  if (std::abs(top - foot) < 3 || full.detail < 3 * faint.detail + 0.1F) return false;
  const float from = UpperMedian(faint.cells);
  const float to = UpperMedian(full.cells);
  if (from > 0.35F * to && 255 - from > 0.35F * (255 - to)) return false;
  for (int place = std::min(foot, top); place < std::max(foot, top); ++place) {
    const Blend blend = BlendOf(faint, views[place], full);
    if (blend.progress > 0.3F && blend.progress < 0.7F && blend.error < 0.3F) return true;
  }
  return false;
}

// The whole of the fade that ends in this ramp, from the picture before it.
Transition FadeEndingWith(const Views& views, int foot, int top) {
  const int earliest = std::max(0, foot - views.FramesIn(kLongestInterruptionSeconds));
  const float faint = 0.1F * views.Distance(foot, top);
  int first = foot;
  while (first > earliest && views.Distance(first - 1, foot) < faint) --first;
  if (first == 0) return {0, top};
  // After long, black is a shot of its own, while a dark room that lights up is not.
  if (first == earliest)
    return {foot, top, views[foot].IsBlank() ? std::optional(foot + 1) : std::nullopt};
  const int ramp = TopOfRamp(views, first, -1);
  const int before = IsFadeRamp(views, first, ramp) ? ramp : first - 1;
  const bool returns = LikenessInOtherLight(views[before], views[top]) > 0.8F ||
                       views.Distance(before, top) < 0.3F * views.Scale(before, top);
  // A short shot that merely begins dark keeps the cut that it begins with.
  if (before != ramp && !returns && first < foot && !views[foot].IsBlank()) return {foot, top};
  return {before, top, returns ? std::nullopt : std::optional(foot + 1)};
}

// In a dissolve the energy follows a parabola. This is the share of it that lies off the one
// through the middle and the ends.
float EnergyOffParabola(const Views& views, int middle, int half) {
  const float centre = views[middle].energy;
  const float slope = (views[middle + half].energy - views[middle - half].energy) / 2;
  const float bend = views[middle + half].energy - slope - centre;
  float off = 0;
  float all = 1;
  for (int i = -half; i <= half; ++i) {
    const float x = static_cast<float>(i) / static_cast<float>(half);
    off += std::abs(views[middle + i].energy - (centre + x * (slope + x * bend)));
    all += views[middle + i].energy;
  }
  return off / all;
}

// How well the frames within `half` of `middle` pass for a dissolve. It is 0 if they do not.
float DissolveScore(const Views& views, int middle, int half) {
  const int before = middle - half;
  const int after = middle + half;
  const View& from = views[before];
  const View& to = views[after];
  // Two unrelated pictures, laid over each other, have half the energy that they have on average.
  // Bars or a banner raise that share.
  const float dip = 2 * views[middle].energy / (from.energy + to.energy + 1);
  if (dip < 0.3F || dip > 0.9F || from.IsBlank() || to.IsBlank()) return 0;
  const float distance = ViewDistance(from, to);
  if (distance < 0.3F * views.Scale(before, after) + 2) return 0;
  float error = 0;
  for (const int place : {middle, middle - half / 2, middle + half / 2}) {
    const Blend blend = BlendOf(from, views[place], to);
    const float even = static_cast<float>(place - before) / static_cast<float>(2 * half);
    if (std::abs(blend.progress - even) > 0.2F || blend.error > 0.55F) return 0;
    error = std::max(error, blend.error);
  }
  const float likeness = LikenessInOtherLight(from, to);
  if (likeness > 0.8F) return 0;
  // Each frame counts by its step, so that repeated frames do not hide motion.
  float change = 0;
  float steps = 0;
  for (int place = before + 1; place <= after; ++place) {
    if (views[place].step > distance / 2) return 0;
    change += views[place].change * views[place].step;
    steps += views[place].step;
  }
  // Motion passes for a blend too, but it changes the texture from frame to frame more than
  // blending does, and goes on outside the window. The weights were fitted to spliced footage.
  change = std::max(0.0F, change / steps - 0.4F / static_cast<float>(half * half));
  const auto [calmer, busier] =
      std::minmax({views.Distance(before - half, before), views.Distance(after, after + half)});
  const float doubt = 3 * error + 19 * std::abs(dip - 0.5F) +
                      (10 * calmer + 2 * busier) / distance + 28 * change + 2.5F * likeness +
                      10 * EnergyOffParabola(views, middle, half);
  constexpr float kMostDoubt = 8.2F;
  return doubt < kMostDoubt ? distance * (2 * kMostDoubt - doubt) : 0;
}

// Whether the few frames between these two are blends of them, as a cut is once a video has been
// converted to another rate.
bool IsBlendedCut(const Views& views, int before, int after) {
  const View& from = views[before];
  const View& to = views[after];
  const float outside = std::max(from.step, views[after + 1].step);
  if (views[before + 1].step <= 3 * outside || to.step <= 3 * outside) return false;
  const float distance = ViewDistance(from, to);
  if (distance < 0.5F * views.Scale(before, after) + 2 || from.IsBlank() || to.IsBlank() ||
      LikenessInOtherLight(from, to) > 0.7F)
    return false;
  float progress = 0;
  bool dips = false;
  for (int place = before + 1; place < after; ++place) {
    const Blend blend = BlendOf(from, views[place], to);
    if (blend.error > 0.12F || blend.progress < progress + 0.1F || blend.progress > 0.9F)
      return false;
    progress = blend.progress;
    dips |= views[place].energy < 0.85F * std::lerp(from.energy, to.energy, progress);
  }
  return dips;
}

}  // namespace

std::vector<Transition> FindFades(const Views& views) {
  std::vector<Transition> fades;
  for (const int way : {1, -1}) {
    for (int foot = way > 0 ? 0 : views.size() - 1; foot >= 0 && foot < views.size(); foot += way) {
      if (views[foot + way].detail <= views[foot].detail) continue;
      const int top = TopOfRamp(views, foot, way);
      if (!IsFadeRamp(views, foot, top)) continue;
      // A fade-out is no boundary. That is where a picture comes back, by a fade or by a cut.
      fades.push_back(way > 0 ? FadeEndingWith(views, foot, top) : Transition{top, foot});
      foot = top;
    }
  }
  return fades;
}

std::vector<Transition> FindDissolves(const Views& views) {
  struct Candidate {
    int middle;
    int half;
    float score;
  };
  const int longest = views.FramesIn(kLongestDissolveSeconds / 2);
  std::vector<Candidate> candidates;
  for (int middle = 0; middle < views.size(); ++middle) {
    Candidate best{middle, 0, 0};
    for (int half = 3; half <= std::min({longest, middle, views.size() - 1 - middle});
         half += 1 + half / 3) {
      if (const float score = DissolveScore(views, middle, half); score > best.score)
        best = {middle, half, score};
    }
    if (best.score > 0) candidates.push_back(best);
  }
  std::vector<Transition> dissolves;
  for (const Candidate& own : candidates) {
    const auto beats = [&](const Candidate& other) {
      return std::abs(other.middle - own.middle) <= std::max(other.half, own.half) &&
             std::pair(other.score, other.middle) > std::pair(own.score, own.middle);
    };
    const auto from = [&](int middle) {
      return std::ranges::lower_bound(candidates, middle, {}, &Candidate::middle);
    };
    if (std::none_of(from(own.middle - longest), from(own.middle + longest + 1), beats))
      dissolves.push_back({own.middle - own.half, own.middle + own.half, own.middle});
  }
  for (int before = 0; before < views.size(); ++before) {
    for (int after = before + 2; after < std::min(before + 7, views.size()); ++after) {
      if (IsBlendedCut(views, before, after))
        dissolves.push_back({before, after, (before + after + 1) / 2});
    }
  }
  return dissolves;
}

}  // namespace viva
