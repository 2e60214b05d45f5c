#pragma once

#include <cstdint>
#include <string_view>

#include "core/bound_expr.h"
#include "core/shapes.h"

// What binding, planning and running know of a call that tracks. Such a call is bound as a scalar
// whose first argument is the detections, and the planner replaces it with a temporal operator.

namespace viva {

inline constexpr std::string_view kTrack = "track";

// The names that the cache has for how boxes look, and for which of them are linked.
inline constexpr std::string_view kAppearanceFunction = "the boxes' appearance";
inline constexpr std::string_view kLinksFunction = "the linked tracks";

struct TrackSettings {
  double confident = 0.5;  // The least score that starts a track.
  double max_gap = 8;      // The seconds that a track may go unseen.
  double min_iou = 0;      // The least overlap of a box with its track's predicted box.
};

// Four points of the picture, and their places on the ground in metres. Both may be empty.
struct GroundPoints {
  Shape picture;
  Shape metres;
};

struct TrackJob {
  // What the call gives for a row. All but the first are lists of what happens from that row until
  // the next, so each sighting or event belongs to one row.
  enum class Output : std::uint8_t {
    kDetections,  // The row's own, each with the id of its track.
    kSightings,
    kCrossings,
    kStays,  // The steps of tracks that lie in a zone, in the form of sightings.
  };

  Type type() const;

  Output output = Output::kDetections;
  TrackSettings settings;
  bool has_own_confident = false;  // The user gave it, so it does not follow the detector.
  bool looks_between = true;
  bool uses_appearance = true;
  // The detections already have ids, which take the place of linking.
  bool is_linked = false;
  // Without ids, which are then 0, no track is followed back to where it began.
  bool has_ids = true;

  Shape shape;  // The line or the zone.
  Point anchor;
  double margin = 0;  // Hysteresis, in sizes of the box, so that jitter makes no events.
  GroundPoints ground;

  // Makes the operator's subplan, which gives a struct of ObservedField for any frame, and fills in
  // what `job` has from the detector. The planner calls it once subqueries are written out.
  absl::StatusOr<ExprPtr> (*observe)(const ExprPtr& detections, const ExprPtr& frame,
                                     TrackJob& job) = nullptr;
  // A test, over the table's columns, that all wanted rows pass. May be null. It has calls only for
  // kStays, since where a visit begins depends on just which rows are wanted.
  ExprPtr within;
};

enum ObservedField : std::uint8_t {
  kObservedBoxes,  // The detections as the query sees them, and then the weak ones.
  kObservedShown,  // How many are not weak, or NULL if the detections are.
  kObservedAppearance,
  kObservedArePlates,  // The labels are readings of number plates.
};

// The fields of an element of kSightings and of kStays.
enum SightingField : std::uint8_t {
  kSightingTrackId,
  kSightingLabel,      // What the track is mostly called around this time.
  kSightingDetection,  // As it was found.
  kSightingIsWeak,     // The detection stands for its track only if no other does.
  kSightingBox,        // Smoothed.
  kSightingFrame,
  kSightingVideo,
  kSightingTime,
  kSightingDuration,  // It ends with its video at the latest.
  kSightingTimestamp,
  // The start and the end, in seconds of footage since the first of the camera's adjoining files.
  kSightingElapsed,
  kSightingUntil,
  kSightingClock,   // The start by the wall clock, which differs in slow motion.
  kSightingEnters,  // For a stay: a visit begins with it.
};

const Type& SightingType();

}  // namespace viva
