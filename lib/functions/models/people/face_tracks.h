#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "vision/face.h"

// Rates the sightings along tracks of faces by their geometry, which takes no pixels.

namespace viva {

// How far a sighting's embedding can be trusted, from least to most.
enum class FaceGrade : std::uint8_t {
  kWeak,  // It may be no face. Only its track says whose it is.
  kPoor,  // Tiny, or cut by the edge of the picture.
  kFair,  // Small, turned aside, or of a score that only just passes.
  kClear,
};

// A row of a video table.
struct FaceRow {
  std::int64_t frame = 0;  // Its handle.
  double time = 0;
  double end = 0;
  int width = 1;
  int height = 1;
  bool is_photo = false;
};

struct FaceSighting {
  bool is_sample() const { return !embedding.empty(); }

  FaceRow row;
  Face face;
  std::vector<float> embedding;  // Empty unless the row was embedded, and the face is not weak.
  bool is_crowded = false;  // Another face reaches into its portrait, and may hide a part of it.
  FaceGrade grade = FaceGrade::kWeak;
  double quality = 0;  // Above 0, and up to 1 for a large, frontal face at rest.
  double step = 0;     // How far the landmarks moved since the sighting before, in sizes of a face.
  // Whether it follows a gap in the track, or a step far longer than those around it, as at a cut.
  bool is_after_jump = false;
};

// The sightings of one track, by time. A face that is in no track is one by itself.
using FaceTrack = std::vector<FaceSighting>;

// Some room around a face makes a portrait of it, in which the detector finds it again.
Box PortraitBox(const Box& face);

// Collects the faces of one video.
class FaceTracks {
 public:
  // The track, and the label that a correction gave the face, if any did.
  using Key = std::pair<std::int64_t, std::string>;

  // A face that scores under `min_score` is weak. A negative track stands for none.
  void Add(FaceSighting sighting, Key key, double min_score);

  // Gives the tracks in the order of their first sightings, each with its corrected label, and
  // starts anew.
  std::vector<std::pair<FaceTrack, std::string>> Take();

 private:
  std::vector<std::pair<FaceTrack, std::string>> tracks_;
  std::map<Key, std::size_t> places_;
};

}  // namespace viva
