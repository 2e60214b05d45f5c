#include "functions/models/people/face_samples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <ranges>

#include "core/column.h"
#include "core/interrupt.h"
#include "core/values.h"

namespace viva {
namespace {

using FaceSpan = std::span<const FaceSighting>;

constexpr double kMostSecondsBetweenSamples = 2;

bool IsSure(const FaceSighting& sighting) { return sighting.grade != FaceGrade::kWeak; }

// Chooses the best of some sightings, of which one at least is not weak.
const FaceSighting& ChooseBestFace(FaceSpan sightings, FrameSet& frames) {
  constexpr double kWorthOfAChosenFrame = 2;
  const FaceSighting& best = *std::ranges::max_element(sightings, {}, [&](const auto& seen) {
    return !IsSure(seen)
               ? 0
               : seen.quality * (frames.contains(seen.row.frame) ? kWorthOfAChosenFrame : 1);
  });
  frames.insert(best.row.frame);
  return best;
}

// How many of the sightings are at `time` or before.
std::size_t SightingsUntil(FaceSpan sightings, double time) {
  return std::ranges::upper_bound(sightings, time + kTimeSlack, {},
                                  [](const FaceSighting& seen) { return seen.row.time; }) -
         sightings.begin();
}

// For sightings with no jump among them.
void SampleSteadyFaces(FaceSpan rest, FrameSet& frames) {
  constexpr double kHalf = kMostSecondsBetweenSamples / 2;
  std::optional<double> last;
  while (true) {
    rest = rest.subspan(std::ranges::find_if(rest, IsSure) - rest.begin());
    if (rest.empty()) return;
    // A row may last a little longer than its table's rate says.
    const double until =
        last ? *last + kMostSecondsBetweenSamples * 1.05 : rest[0].row.time + kHalf;
    const FaceSpan due = rest.first(std::max<std::size_t>(1, SightingsUntil(rest, until)));
    const FaceSighting& chosen = ChooseBestFace(due, frames);
    last = chosen.row.time;
    rest = rest.subspan(SightingsUntil(rest, *last + kHalf * 1.05));
  }
}

// A change of person lies after the sample `before`, and at the sample `after` or earlier. No other
// sample lies between them.
struct FaceChange {
  std::size_t before = 0;
  std::size_t after = 0;
};

bool HasJump(const FaceTrack& track, FaceChange between) {
  return std::ranges::any_of(
      std::span(track).subspan(between.before + 1, between.after - between.before),
      &FaceSighting::is_after_jump);
}

// The first sighting of the next person, as far as the geometry tells.
std::size_t LikeliestCut(const FaceTrack& track, FaceChange change) {
  return std::ranges::max(
      std::views::iota(change.before + 1, change.after + 1), {},
      [&](std::size_t i) { return std::pair(track[i].is_after_jump, track[i].step); });
}

// The latest of `samples` that shows someone other than the sample `next` does, as its place there.
std::optional<std::size_t> OtherPersonAmong(const FaceTrack& track, const Rows& samples,
                                            std::size_t next, double least) {
  // A face that turns or is lit anew stays far less like itself than its clear views are, so where
  // nothing jumps, it takes a lower cosine to part two samples.
  constexpr double kShareWhileSteady = 0.6;
  // In a dissolve each frame is like the one before, so earlier ones are compared too.
  constexpr double kDissolveSeconds = 2 * kMostSecondsBetweenSamples;
  constexpr std::size_t kMostCompared = 128;
  const FaceSighting& now = track[next];
  bool is_nearest = true;
  for (std::size_t back = 1; back <= std::min(samples.size(), kMostCompared); ++back) {
    const std::size_t i = samples.size() - back;
    const FaceSighting& then = track[samples[i]];
    if (!is_nearest && now.row.time - then.row.time > kDissolveSeconds) break;
    const FaceGrade grade = std::min(then.grade, now.grade);
    double needed = -1;
    if (i + 1 == samples.size() && HasJump(track, {samples[i], next})) {
      needed = least;
    } else if (grade == FaceGrade::kClear) {
      needed = is_nearest ? least : least * kShareWhileSteady;
    } else if (grade == FaceGrade::kFair && is_nearest) {
      needed = least * kShareWhileSteady;
    }
    if (FaceCosine(then.embedding, now.embedding) < needed) return i;
    is_nearest &= then.grade == FaceGrade::kPoor;
  }
  return std::nullopt;
}

std::vector<FaceChange> FaceChangesIn(const FaceTrack& track, double least) {
  std::vector<FaceChange> changes;
  Rows samples;  // Since the last change.
  InterruptCounter check_interrupt;
  for (std::uint32_t next = 0; next < track.size(); ++next) {
    check_interrupt();
    if (!track[next].is_sample()) continue;
    const std::optional<std::size_t> other = OtherPersonAmong(track, samples, next, least);
    samples.push_back(next);
    if (!other) continue;
    const auto is_still_other = [&](std::uint32_t i) {
      return FaceCosine(track[i].embedding, track[samples[*other]].embedding) >
             FaceCosine(track[i].embedding, track[next].embedding);
    };
    auto first = samples.begin() + static_cast<std::ptrdiff_t>(*other) + 1;
    first = std::find_if_not(first, samples.end() - 1, is_still_other);
    changes.push_back({*(first - 1), *first});
    samples.erase(samples.begin(), first);
  }
  return changes;
}

// Where one cut has left the face in its place, others may, and hide a shot between two samples.
// This samples the sightings from `begin` on more closely, up to some time after the cut, and gives
// the place where it stopped.
std::size_t SampleAroundHiddenCut(const FaceTrack& track, std::size_t begin, std::size_t cut,
                                  FrameSet& frames) {
  constexpr double kReachSeconds = 10;
  constexpr double kSecondsBetween = 0.45;
  begin = std::max(begin, SightingsUntil(track, track[cut].row.time - kReachSeconds));
  const std::size_t end = SightingsUntil(track, track[cut].row.time + kReachSeconds);
  double last = -HUGE_VAL;
  for (const FaceSighting& seen : std::span(track).first(end).subspan(std::min(begin, end))) {
    if (!seen.is_sample() && (!IsSure(seen) || seen.row.time < last + kSecondsBetween)) continue;
    frames.insert(seen.row.frame);
    last = seen.row.time;
  }
  return end;
}

}  // namespace

double FaceCosine(std::span<const float> a, std::span<const float> b) {
  return a.size() == b.size() ? std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F) : 0;
}

void ChooseFaceSamples(const FaceTrack& track, FrameSet& frames) {
  // Nothing else would notice a cut near an end at which the face stays in its place.
  auto sure = track | std::views::filter(IsSure);
  if (sure.empty()) return;
  frames.insert({sure.front().row.frame, sure.back().row.frame});
  for (const FaceSpan steady : SplitAtJumps(track)) SampleSteadyFaces(steady, frames);
}

std::vector<FaceSpan> SplitAtJumps(FaceSpan sightings) {
  std::vector<FaceSpan> parts;
  for (auto begin = sightings.begin(); begin != sightings.end(); begin = parts.back().end()) {
    parts.emplace_back(
        begin, std::ranges::find_if(begin + 1, sightings.end(), &FaceSighting::is_after_jump));
  }
  return parts;
}

void NarrowFaceChanges(const FaceTrack& track, double least, bool is_last, FrameSet& frames) {
  constexpr std::size_t kParts = 5;
  const auto choose = [&](std::size_t i) {
    if (IsSure(track[i])) frames.insert(track[i].row.frame);
  };
  std::size_t sampled = 0;
  for (const FaceChange& change : FaceChangesIn(track, least)) {
    const std::size_t cut = LikeliestCut(track, change);
    choose(cut - 1);
    choose(cut);
    if (!is_last && track[cut].is_after_jump) continue;
    if (!is_last) sampled = SampleAroundHiddenCut(track, sampled, cut, frames);
    const std::size_t stride = is_last ? 1 : (change.after - change.before - 1) / kParts + 1;
    for (std::size_t i = change.before; i < change.after; i += stride) choose(i);
  }
}

std::vector<FaceSpan> SplitByPerson(const FaceTrack& track, double least) {
  std::vector<FaceSpan> parts;
  std::size_t begin = 0;
  const auto end_at = [&](std::size_t end) {
    const FaceSpan part = std::span(track).subspan(begin, end - begin);
    if (std::ranges::any_of(part, &FaceSighting::is_sample)) parts.push_back(part);
    begin = end;
  };
  for (const FaceChange& change : FaceChangesIn(track, least)) end_at(LikeliestCut(track, change));
  end_at(track.size());
  return parts;
}

}  // namespace viva
