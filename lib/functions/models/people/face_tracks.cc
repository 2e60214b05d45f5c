#include "functions/models/people/face_tracks.h"

#include <algorithm>
#include <cmath>
#include <complex>

#include "core/interrupt.h"

namespace viva {
namespace {

using FacePoint = std::complex<double>;  // In pixels.

// The width of a face, in pixels. SFace tells strangers apart less and less below about 40.
constexpr double kLeastFairWidth = 24;
constexpr double kLeastClearWidth = 40;
constexpr double kMostClearTurn = 0.35;  // About 45 degrees; see TurnOf.

FacePoint LandmarkOf(const FaceSighting& sighting, std::size_t i) {
  const auto [x, y] = sighting.face.landmarks.at(i);
  return {x * sighting.row.width, y * sighting.row.height};
}

double FaceWidth(const FaceSighting& sighting) {
  return std::max(1.0, (sighting.face.box.x2 - sighting.face.box.x1) * sighting.row.width);
}

// As a face turns, its nose leaves the line from between the eyes to the mouth, and its eyes draw
// together. This is the greater of the two, in lengths of that line.
double TurnOf(const FaceSighting& sighting) {
  const FacePoint eyes = (LandmarkOf(sighting, 0) + LandmarkOf(sighting, 1)) / 2.0;
  const FacePoint down = (LandmarkOf(sighting, 3) + LandmarkOf(sighting, 4)) / 2.0 - eyes;
  if (!(std::abs(down) > 0)) return 1;
  constexpr double kFrontalEyeDistance = 0.95;
  const double eye_distance = std::abs((LandmarkOf(sighting, 1) - LandmarkOf(sighting, 0)) / down);
  return std::max(std::abs(((LandmarkOf(sighting, 2) - eyes) / down).imag()),
                  kFrontalEyeDistance - eye_distance);
}

void GradeSighting(FaceSighting& sighting, double min_score) {
  const double width = FaceWidth(sighting);
  const double turn = TurnOf(sighting);
  const bool is_whole = IsWhole(sighting.face);
  // The detector's score falls with blur and with whatever hides a part of the face.
  const double quality = std::pow(sighting.face.score, 4) * width / (width + kLeastClearWidth) /
                         (1 + std::pow(turn / kMostClearTurn, 2)) * (is_whole ? 1 : 0.25) *
                         (sighting.is_crowded ? 0.5 : 1);
  sighting.quality = quality > 1e-6 ? std::min(quality, 1.0) : 1e-6;
  if (!(sighting.face.score >= min_score)) {
    sighting.embedding = {};
  } else if (!is_whole || width < kLeastFairWidth) {
    sighting.grade = FaceGrade::kPoor;
  } else {
    const bool is_clear = width >= kLeastClearWidth && turn <= kMostClearTurn &&
                          sighting.face.score >= min_score + (1 - min_score) / 3;
    sighting.grade = is_clear ? FaceGrade::kClear : FaceGrade::kFair;
  }
}

double StepBetween(const FaceSighting& before, const FaceSighting& after) {
  double distances = 0;
  const std::size_t count = before.face.landmarks.size();
  for (std::size_t i = 0; i < count; ++i)
    distances += std::abs(LandmarkOf(after, i) - LandmarkOf(before, i));
  const double step =
      distances / static_cast<double>(count) / std::min(FaceWidth(before), FaceWidth(after));
  return std::isfinite(step) ? step : 1;
}

bool IsJump(const FaceTrack& track, std::size_t at) {
  constexpr double kLongestFlicker = 0.25;  // In seconds.
  constexpr std::size_t kStepsAround = 4;
  constexpr double kJitter = 0.02;
  constexpr double kTimesTheUsual = 2.5;
  if (track[at].row.time - track[at - 1].row.end > kLongestFlicker) return true;
  std::vector<double> steps;
  for (std::size_t i = std::max(at, kStepsAround + 1) - kStepsAround;
       i < track.size() && i <= at + kStepsAround; ++i) {
    if (i != at) steps.push_back(track[i].step);
  }
  std::ranges::sort(steps);
  const double usual = steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
  return track[at].step > kJitter + kTimesTheUsual * usual;
}

void MeasureSteps(FaceTrack& track) {
  constexpr double kBlurringSpeed = 5;  // In sizes of the face a second.
  for (std::size_t i = 1; i < track.size(); ++i)
    track[i].step = StepBetween(track[i - 1], track[i]);
  for (std::size_t i = 1; i < track.size(); ++i) {
    track[i].is_after_jump = IsJump(track, i);
    const double seconds = track[i].row.time - track[i - 1].row.time;
    if (!track[i].is_after_jump && seconds > 0)
      track[i].quality /= 1 + track[i].step / seconds / kBlurringSpeed;
  }
}

}  // namespace

Box PortraitBox(const Box& face) {
  constexpr double kMargin = 0.3;
  const double across = kMargin * (face.x2 - face.x1);
  const double down = kMargin * (face.y2 - face.y1);
  return Clipped({face.x1 - across, face.y1 - down, face.x2 + across, face.y2 + down});
}

void FaceTracks::Add(FaceSighting sighting, Key key, double min_score) {
  GradeSighting(sighting, min_score);
  const std::size_t place =
      key.first < 0 ? tracks_.size() : places_.try_emplace(key, tracks_.size()).first->second;
  if (place == tracks_.size()) tracks_.emplace_back(FaceTrack(), std::move(key.second));
  tracks_[place].first.push_back(std::move(sighting));
}

std::vector<std::pair<FaceTrack, std::string>> FaceTracks::Take() {
  places_.clear();
  InterruptCounter check_interrupt;
  for (auto& [track, label] : tracks_) {
    check_interrupt();
    std::ranges::stable_sort(track, {}, [](const FaceSighting& seen) { return seen.row.frame; });
    MeasureSteps(track);
  }
  return std::exchange(tracks_, {});
}

}  // namespace viva
