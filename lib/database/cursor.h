#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "database/snapshot.h"

namespace viva {

// How far something has got in a table that grows. Videos are taken in their order of arrival, and
// only those that it is not done with are listed, so it stays small.
class Cursor {
 public:
  struct Mark {
    std::int64_t frame = 0;  // The first that it has not seen.
    std::int64_t held = 0;   // The first that it must see again, if that is earlier.
  };

  static Cursor AtEndOf(const Table& table);

  Mark In(const Video& video) const;
  void Hold(const Video& video, std::int64_t frame) {
    marks_[video.arrival] = {In(video).frame, frame};
  }

  // Further on by about so many seconds of video at most, and holding nothing.
  Cursor Advanced(const Table& table, double most_seconds) const;
  // The frames that it has not seen, and `later` has. With `and_held`, those that it holds too.
  std::vector<FrameSpan> Until(const Cursor& later, const Table& table,
                               bool and_held = false) const;

  std::string Pack() const;
  static std::optional<Cursor> Unpack(std::string_view sealed);

 private:
  std::int64_t newest_ = 0;             // It has not begun those that arrived later.
  std::map<std::int64_t, Mark> marks_;  // By arrival.
};

// Taking the video's frames for evenly spaced.
double SecondsIn(const FrameSpan& span);
double SecondsIn(const std::vector<FrameSpan>& spans);

}  // namespace viva
