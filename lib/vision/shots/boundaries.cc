#include "vision/shots/boundaries.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <ranges>

#include "vision/shots/transitions.h"

namespace viva {
namespace {

// A frame that changes less than this may be a repeat of the one before.
constexpr float kRepeatChange = 0.03F;

// Finds the cuts among the frames that no transition accounts for.
class CutFinder {
 public:
  explicit CutFinder(const Views& views) : views_(views), is_explained_(views.size()) {}

  void Explain(const Transition& transition) {
    std::fill(is_explained_.begin() + transition.before + 1,
              is_explained_.begin() + transition.after + 1, true);
  }

  std::vector<int> Find() const {
    std::vector<int> jumps;
    for (int place = 0; place < views_.size(); ++place) {
      if (!is_explained_[place] && IsJump(place)) jumps.push_back(place);
    }
    std::vector<int> cuts = jumps;
    for (const int place : jumps) {
      for (const int way : {1, -1}) {
        const int start = way > 0 ? place - 1 : place;
        const std::optional<int> back = ReturnTo(start, way);
        if (!back) continue;
        const auto [first, last] = std::minmax(start, *back);
        cuts.erase(std::ranges::upper_bound(cuts, first), std::ranges::upper_bound(cuts, last));
      }
    }
    return cuts;
  }

 private:
  // How much the frames around one change.
  struct Usual {
    float change = 0;
    float step = 0;
  };

  // Repeated frames are passed over, or every new frame of an animation would stand out. The two
  // greatest values are too, since they may be the cuts around a short shot.
  Usual UsualAround(int place) const {
    constexpr int kEachSide = 5;
    std::array<float, std::size_t{2} * kEachSide> changes{};
    std::array<float, std::size_t{2} * kEachSide> steps{};
    std::size_t count = 0;
    for (const int way : {-1, 1}) {
      for (int i = 1, taken = 0; taken < kEachSide && i <= std::max(6, views_.FramesIn(0.5)); ++i) {
        const int other = place + way * i;
        if (other < 0 || other >= views_.size()) break;
        if (is_explained_[other] || views_[other].change < kRepeatChange) continue;
        changes[count] = views_[other].change;
        steps[count++] = views_[other].step;
        ++taken;
      }
    }
    std::ranges::sort(changes, std::greater());
    std::ranges::sort(steps, std::greater());
    return {changes[2], steps[2]};
  }

  // Whether the frame has nothing in common with the one before.
  bool IsUnrelated(int place) const {
    const View& now = views_[place];
    return now.change > 0.72F && now.step > 0.8F * views_.Scale(place - 1, place) &&
           LikenessInOtherLight(views_[place - 1], now) < 0.5F;
  }

  bool IsLightSwitched(int place) const {
    const View& before = views_[place - 1];
    const View& now = views_[place];
    const auto [dim, bright] = std::minmax(before.brightness, now.brightness);
    const bool is_one_way = bright - dim > 0.8F * now.step;
    if (now.change > 0.75F || (bright < 1.15F * dim && !(is_one_way && now.change < 0.35F)))
      return false;
    // The more the light changes, the less is left to know the view by. The more the texture
    // changes, the surer that must be.
    const float least = bright > 3 * dim ? 0.25F : bright > 1.6F * dim ? 0.4F : 0.75F;
    return LikenessInOtherLight(before, now) > least + 3 * std::max(0.0F, now.change - 0.55F) ||
           (bright > 2.5F * dim && now.change < 0.3F);
  }

  // Whether only a band of the picture changes, as when a caption or a banner appears.
  bool IsOverlay(int place) const {
    const View& now = views_[place];
    std::array<float, ShotSignal::kLines> lines{};
    for (int cell = 0; cell < ShotSignal::kCells; ++cell)
      lines[cell / ShotSignal::kColumns] +=
          std::abs(now.cells[cell] - views_[place - 1].cells[cell]);
    const float all = std::accumulate(lines.begin(), lines.end(), 0.0F);
    return now.change < 0.5F && std::max(lines[0] + lines[1], lines[4] + lines[5]) > 0.75F * all;
  }

  // Whether the frame differs from the one before far more than the frames around it do.
  bool StandsOut(int place, Usual usual) const {
    const View& now = views_[place];
    const float scale = views_.Scale(place - 1, place);
    // In a cut within one view, only the things that move have jumped.
    if (now.change > 3 * usual.change + 0.05F && now.step > 2 * usual.step && now.change > 0.22F)
      return true;
    const float standout = (now.change - usual.change) / (1.1F - std::min(usual.change, 1.0F));
    const float leap = now.step / (usual.step + 0.05F * scale);
    return standout > 0.22F && standout * std::sqrt(std::min(leap, 9.0F)) > 0.5F;
  }

  // In a slide show or a quick montage, no cut stands out, since the new frames are all cuts.
  bool IsNextSlide(int place, Usual usual) const {
    const bool is_held = std::max(views_[place - 1].change, views_[place + 1].change) < 0.2F;
    if (!IsUnrelated(place) || (usual.change < 0.72F && views_[place].step < 1.5F * usual.step))
      return false;
    return views_.fps() <= 4 || (is_held && ToneDistance(views_[place - 1], views_[place]) >
                                                0.5F * views_.Scale(place - 1, place));
  }

  // A cut is over in one step, while a hand or a fireball takes a few to cover the picture.
  bool TakesSeveralSteps(int place, Usual usual) const {
    const float own = views_[place].step;
    const auto [plain, rich] = std::minmax(views_[place - 2].contrast, views_[place + 1].contrast);
    const float of_motion = plain < 0.12F * rich ? 0 : 2.5F * usual.step;
    const auto goes_on = [&](int other) {
      if (other <= 0 || other >= views_.size() || is_explained_[other] ||
          (IsUnrelated(place) && IsUnrelated(other)))
        return false;
      const float step = views_[other].step;
      return step > std::max(0.8F * own, 1.5F * usual.step) ||
             step > std::max(0.25F * own, of_motion);
    };
    return goes_on(place - 1) || goes_on(place + 1);
  }

  // Whether the frame is one of several wide steps, between which an animation repeats its frames.
  bool IsStepOfAnimation(int place) const {
    constexpr int kMostRepeats = 2;
    std::array<const View*, 2> drawn{};
    for (const int way : {-1, 1}) {
      int other = place + way;
      while (std::abs(other - place) <= kMostRepeats && views_[other].change < kRepeatChange)
        other += way;
      if (other == place + way || views_[other].change < 0.3F) return false;
      drawn.at(way > 0) = &views_[other];
    }
    return std::max(drawn[0]->step, drawn[1]->step) > 0.7F * views_[place].step;
  }

  bool IsJump(int place) const {
    const View& now = views_[place];
    // The first of the signals has a change, but no view before it.
    if (place == 0)
      return now.change > 0.72F && (views_.fps() <= 4 || UsualAround(0).change < 0.3F);
    // Cards of one colour have no texture to change.
    if (now.IsBlank() && views_[place - 1].IsBlank())
      return now.step > std::max({30.0F, 4 * views_[place - 1].step, 4 * views_[place + 1].step});
    if (now.change < 0.2F || now.step < 0.12F * views_.Scale(place - 1, place) ||
        IsLightSwitched(place) || IsOverlay(place) || IsStepOfAnimation(place))
      return false;
    const Usual usual = UsualAround(place);
    return IsNextSlide(place, usual) ||
           (StandsOut(place, usual) && !TakesSeveralSteps(place, usual));
  }

  // Whether `other` shows next to nothing, or is `view` with something flat in front.
  static bool IsCovered(const View& view, const View& other) {
    if (other.IsBlank() || other.contrast < 0.12F * view.contrast) return true;
    View::Cells levels = other.cells;
    std::ranges::sort(levels);
    constexpr int kFlat = ShotSignal::kCells * 3 / 8;
    bool has_flat_part = false;
    for (int i = 0; i + kFlat <= ShotSignal::kCells; ++i)
      has_flat_part |= levels[i] == levels[i + kFlat - 1];
    int shared = 0;
    for (int cell = 0; cell < ShotSignal::kCells; ++cell) {
      shared += std::abs(view.cells[cell] - other.cells[cell]) < 0.2F * view.contrast &&
                std::abs(view.cells[cell] - levels[0]) > 0.2F * view.contrast;
    }
    return has_flat_part && (other.detail < 0.05F * view.detail || shared >= kFlat);
  }

  // Where the view at `start` is back, in the direction `way`, if what jumped in next to it was no
  // shot: if it lasts only a frame, or covers the lens, or is a blaze that dies down.
  std::optional<int> ReturnTo(int start, int way) const {
    const View& view = views_[start];
    const float away = views_.Distance(start, start + way);
    const bool is_blaze = way > 0 && views_[start + 1].brightness > 1.1F * view.brightness &&
                          std::max(away, views_.Distance(start, start + 3)) > 25;
    float furthest = away;
    int covered = 0;
    for (int i = 2; i <= views_.FramesIn(kLongestInterruptionSeconds); ++i) {
      const int place = start + way * i;
      if (place < 0 || place >= views_.size()) break;
      const View& last = views_[place - way];
      covered += IsCovered(view, last);
      const bool is_covered = 2 * covered >= i;
      const float distance = views_.Distance(start, place);
      furthest = std::max(furthest, distance);
      const bool is_sudden = ViewDistance(last, views_[place]) > 0.6F * away;
      if (distance < (is_covered ? 0.5F : 0.3F) * furthest && distance < 0.6F * view.contrast + 1) {
        const bool is_no_shot = i == 2 || is_covered || (is_blaze && !is_sudden);
        return is_no_shot ? std::optional(place) : std::nullopt;
      }
      if (is_sudden && i > 4 && !is_covered && IsUnrelated(std::max(place, place - way))) break;
    }
    return std::nullopt;
  }

  const Views& views_;
  std::vector<bool> is_explained_;  // For each frame, whether its change from the last one is.
};

}  // namespace

std::vector<std::size_t> FindShotBoundaries(ShotSignals signals, double fps) {
  if (std::ranges::none_of(signals, &std::optional<ShotSignal>::has_value)) return {};
  const Views views(signals, fps);
  CutFinder cuts(views);
  std::vector<std::size_t> boundaries;
  // Where two kinds of transition lead to a new shot in the same frames, the first kind counts.
  std::vector<bool> is_taken(signals.size());
  for (const auto find : {FindFades, FindFlashes, FindDissolves}) {
    for (const Transition& transition : find(views)) {
      cuts.Explain(transition);
      if (!transition.boundary || is_taken[*transition.boundary]) continue;
      boundaries.push_back(*transition.boundary);
      std::fill(is_taken.begin() + transition.before + 1, is_taken.begin() + transition.after + 1,
                true);
    }
  }
  for (const int cut : cuts.Find()) boundaries.push_back(cut);
  std::ranges::sort(boundaries);
  return boundaries;
}

std::size_t ShotReach(double fps) {
  return Views::FramesIn(kLongestInterruptionSeconds + kLongestFadeSeconds + 1, fps);
}

std::size_t MostTypicalFrame(ShotSignals signals) {
  if (std::ranges::none_of(signals, &std::optional<ShotSignal>::has_value))
    return signals.size() / 2;
  const Views views(signals, 1);
  // The frame that is nearest to all the others is no flash. The middle one wins a near tie.
  const auto cost = [&](int place) {
    if (!signals[place]) return HUGE_VALF;
    float sum = 0.5F * static_cast<float>(std::abs(place - views.size() / 2));
    for (int other = 0; other < views.size(); ++other) sum += views.Distance(place, other);
    return sum;
  };
  return std::ranges::min(std::views::iota(0, views.size()), {}, cost);
}

}  // namespace viva
