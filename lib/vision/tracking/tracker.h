#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/tracking.h"
#include "viva/value.h"

// Links the detections of a stretch of video into tracks, with hindsight.

namespace viva {

// What was found in one frame.
struct FrameLook {
  double time = 0;
  double aspect = 16.0 / 9;      // The frame's width over its height.
  std::vector<Detection> found;  // With the weak ones.
  // What DescribeAppearance gave for the frame and `found`. Without it, links rest on motion alone,
  // and cuts go unnoticed.
  std::string appearance{};
  // None, or one for each detection, such as of a plate's text. Two whose cosine is well below 0.3
  // are taken for different things. One that is empty says nothing.
  std::vector<std::vector<float>> embeddings{};
  // Embeddings that differ rule a link out, as those of number plates can and those of faces
  // cannot.
  bool embeddings_decide = false;
};

// Where a thing was at one look.
struct TrackStep {
  std::size_t look = 0;
  std::optional<std::size_t> detection;  // Its place in `found`. None while the thing is unseen.
  Box box;                               // Smoothed, or interpolated while it is unseen.
};

// A step for every look from a thing's first sighting to its last.
using TrackPath = std::vector<TrackStep>;

struct LinkedTracks {
  // In the order of their first look, and then of their first detection. A detection is in one at
  // most. Flickers, duplicates, parts of things and stray weak boxes are in none.
  std::vector<TrackPath> tracks;
  // Paths that last from an end of the looks, but with too few confident boxes for a track. One
  // counts only where it continues a track of the next stretch, as a parked car does at dusk.
  std::vector<TrackPath> weak_tracks;
  // In rising order, each i for which the frame halfway between looks i and i + 1 would settle a
  // doubt. The caller adds those that exist and links again, until there is none to add. Looks that
  // are a tenth of a second apart are never in it, so that takes few rounds.
  std::vector<std::size_t> wanted;
};

// The times of `looks` must rise. The cost is about linear in the boxes. It calls CheckInterrupt.
LinkedTracks LinkTracks(std::span<const FrameLook> looks, const TrackSettings& settings);

// The seconds of looks to give on each side of a stretch, so that the links within it are those of
// the whole video. Only a chain of near ties can reach further.
double TrackingMargin(const TrackSettings& settings);

}  // namespace viva
