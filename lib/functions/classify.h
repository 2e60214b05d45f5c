#pragma once

#include "core/registry.h"

namespace viva {

// Adds `classify(frame, detections, model)`, unless a user's function has that name. Its model is
// any function that the registry has by now.
void AddClassify(Registry& registry);

}  // namespace viva
