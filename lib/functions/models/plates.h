#pragma once

#include "functions/models/models.h"

namespace viva {

// The function of a text_recognition model that picks out the number plates among its lines.
ModelFunctionSpec PlateReaderSpec();

// Adds `plates`, unless a user's function has that name.
void AddPlates(const ModelContext& context, Registry& registry);

}  // namespace viva
