#include "media/subtitles/cue_timing.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace viva {
namespace {

// Editors begin a timeline at one hour, and broadcasters at ten. The cues are taken to be on such a
// timeline only if they fit the video then, and clearly do not as they are. `end` is the video's.
std::int64_t StartOfTimeline(const Cues& cues, std::int64_t end) {
  constexpr std::int64_t kHour = 3'600'000;
  constexpr std::int64_t kLongestCredits = 60'000;  // A translator's name may follow the end.
  const std::int64_t first = cues.front().start;
  const std::int64_t last = cues.back().start;
  if (first < end && last < end + kLongestCredits) return 0;
  for (const std::int64_t start : {kHour, 10 * kHour}) {
    if (first >= start && first - start < end && last - start < end + kLongestCredits) return start;
  }
  return 0;
}

}  // namespace

bool AlignCues(Cues& cues, double first_frame, double duration) {
  if (cues.empty()) return false;
  const std::int64_t lead = std::llround(first_frame * 1000);
  const std::int64_t length = MillisecondOf(duration);
  const std::int64_t shift = lead + StartOfTimeline(cues, lead + length);
  for (Cue& cue : cues) {
    cue.start -= shift;
    cue.end -= shift;
  }
  return std::ranges::any_of(cues,
                             [&](const Cue& cue) { return cue.end > 0 && cue.start < length; });
}

}  // namespace viva
