#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "functions/models/people/face_tracks.h"

// Chooses the few sightings of a track to embed, and finds by them where the track passes from one
// person to another. A frame is embedded whole, as `face_detection` caches it, so the choices are
// frames. Two embeddings are of one person from a cosine of `least`.

namespace viva {

using FrameSet = absl::flat_hash_set<std::int64_t>;

// Adds frames so that a sighting is embedded at each end of the track, between any two jumps, and
// at least every two seconds. It prefers good sightings, and frames that are chosen already.
void ChooseFaceSamples(const FaceTrack& track, FrameSet& frames);

// Adds frames between samples that show different people: all if `is_last`, and else a few,
// with more around them where nothing jumps.
void NarrowFaceChanges(const FaceTrack& track, double least, bool is_last, FrameSet& frames);

std::vector<std::span<const FaceSighting>> SplitAtJumps(std::span<const FaceSighting> sightings);

// The parts of the track that show one person each. Each has a sample.
std::vector<std::span<const FaceSighting>> SplitByPerson(const FaceTrack& track, double least);

// The cosine of two unit vectors, or 0 if their sizes differ.
double FaceCosine(std::span<const float> a, std::span<const float> b);

}  // namespace viva
