#pragma once

#include "functions/models/models.h"

namespace viva {

// The function of a text_recognition model that picks out the number plates among its lines.
ModelFunctionSpec PlateReaderSpec();

// Whether the labels of the value come from `plates`.
bool HasPlateLabels(const BoundExpr& expr);

// Adds `plates`, unless a user's function has that name.
void AddPlates(const ModelContext& context, Registry& registry);

}  // namespace viva
