#pragma once

#include "core/cues.h"

namespace viva {

// Makes the cues of a subtitle file count from a video's first frame. `first_frame` is the time of
// that frame on the file's clock, and `duration` the video's; both are in seconds. Returns whether
// any cue then lies within the video.
bool AlignCues(Cues& cues, double first_frame, double duration);

}  // namespace viva
