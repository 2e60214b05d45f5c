#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/snapshot.h"

namespace viva {

// How far a reader has got in a table that grows. Videos are taken in their order of arrival, and
// only the unfinished ones are listed, so that a cursor stays small.
class Cursor {
 public:
  struct Mark {
    std::int64_t frame = 0;  // The first frame that has not been read.
    std::int64_t held = 0;   // The first frame that must be read again, if that is earlier.
  };

  static Cursor AtEndOf(const Table& table);

  Mark In(const Video& video) const;
  void Hold(const Video& video, std::int64_t frame) {
    marks_[video.arrival] = {In(video).frame, frame};
  }

  // A cursor that is further on by at most about `most_seconds` of video, and holds no frames.
  Cursor Advanced(const Table& table, double most_seconds) const;
  // The frames between this cursor and `later`. With `and_held`, also those that this one holds.
  std::vector<FrameSpan> Until(const Cursor& later, const Table& table,
                               bool and_held = false) const;

  std::string Pack() const;
  static std::optional<Cursor> Unpack(std::string_view sealed);

 private:
  std::int64_t newest_ = 0;             // Videos that arrived later have not been begun.
  std::map<std::int64_t, Mark> marks_;  // By arrival.
  // The table's latest entry when the cursor was made. It tells how long an upload was then.
  std::int64_t latest_entry_ = 0;
};

// The frames that a subscription may read now, which leaves out those that an upload holds back.
std::int64_t FramesReady(const Video& video);

// The duration of the frames, as if they were evenly spaced.
double SecondsIn(const FrameSpan& span);
double SecondsIn(const std::vector<FrameSpan>& spans);

}  // namespace viva
