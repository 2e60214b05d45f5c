#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "store/catalog.h"

namespace viva {

// Which videos of a table go on in another: those of one camera, where the next starts as this one
// ends. The order of ingest plays no part. The table must outlive it.
class CameraFiles {
 public:
  explicit CameraFiles(const Table& table);

  // Null if there is none.
  const Video* Before(const Video& video) const { return PlaceOf(video).before; }
  const Video* After(const Video& video) const { return PlaceOf(video).after; }

  // The seconds of footage from the start of the first of the adjoining files to this one's.
  double StartOf(const Video& video) const { return Seconds(PlaceOf(video).start); }
  // The difference of two starts, which is the same whatever files come before them.
  double Between(const Video& from, const Video& to) const {
    return Seconds(PlaceOf(to).start - PlaceOf(from).start);
  }

 private:
  struct Place {
    const Video* before = nullptr;
    const Video* after = nullptr;
    absl::Duration start;
  };

  static double Seconds(absl::Duration span) { return absl::ToDoubleSeconds(span); }
  Place PlaceOf(const Video& video) const;

  absl::flat_hash_map<std::int64_t, Place> places_;  // By id, for videos with a neighbour.
};

}  // namespace viva
