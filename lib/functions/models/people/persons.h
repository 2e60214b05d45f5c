#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "functions/models/gallery.h"
#include "functions/models/people/face_tracks.h"

namespace viva {

// What is kept of a part of a track that shows one person.
struct FaceTracklet {
  // The sightings must have a sample among them.
  FaceTracklet(std::span<const FaceSighting> sightings, const std::string& video,
               std::string corrected_label);

  std::vector<float> embedding;  // The unit mean of its samples.
  double weight = 0;             // How much evidence that rests on.
  FaceSighting best;             // The best sample of the highest grade.
  std::vector<std::int64_t> frames;
  std::vector<Window> windows;
  double fair_seconds = 0;      // Weak and poor sightings count for less.
  std::string corrected_label;  // Empty unless a correction says who it is, or that no one known.
};

struct SeenPerson {
  std::optional<std::string> name;
  const FaceSighting* face = nullptr;
  std::vector<Window> windows;  // In the table's order. No two touch.
};

// Groups the tracklets into people, in the order in which they are first seen, and names those who
// are enrolled. Tracklets that are too poor to tell a stranger by may be left out. The result
// points into `tracklets`.
std::vector<SeenPerson> GroupIntoPersons(std::span<const FaceTracklet> tracklets,
                                         const Gallery& gallery, double least);

}  // namespace viva
