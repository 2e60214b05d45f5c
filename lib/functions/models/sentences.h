#pragma once

#include "core/cues.h"

namespace viva {

// Roll-up captions show each line again above the next. This keeps a line only where it is new.
Cues Unroll(const Cues& cues);

// Regroups what cues say into sentences, each on one line and from its first word to its last.
// docs/speech.md gives the rules.
Cues Sentences(const Cues& cues);

}  // namespace viva
