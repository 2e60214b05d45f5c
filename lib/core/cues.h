#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/column.h"

namespace viva {

// Words, and when they are shown or spoken: from `start` up to `end`, in milliseconds from a
// video's first frame.
struct Cue {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::string text;  // Plain UTF-8, with '\n' between lines. No line is empty.

  friend bool operator==(const Cue&, const Cue&) = default;
};

// In the order of their starts. They may overlap.
using Cues = std::vector<Cue>;

// Cues as one value, which is how they are stored.
const Type& CuesType();
Value ToValue(const Cues& cues);
Cues CuesAt(const Column& column, std::size_t row);

// The millisecond that a time lies in.
std::int64_t MillisecondOf(double seconds);

// The one line of text that some cues make at each moment.
class CueTrack {
 public:
  explicit CueTrack(const Cues& cues);

  // The lines of the cues that cover the time, joined by spaces: "" if there are none.
  const std::string& At(double seconds) const;

 private:
  std::vector<std::int64_t> changes_;
  std::vector<std::string> texts_;  // Before the first change, and after each.
};

}  // namespace viva
