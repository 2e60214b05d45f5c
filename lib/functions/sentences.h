#pragma once

#include "core/cues.h"

namespace viva {

// Regroups what cues say into sentences, each on one line and from its first word to its last.
// docs/speech.md gives the rules.
Cues Sentences(const Cues& cues);

}  // namespace viva
