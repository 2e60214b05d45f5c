#pragma once

#include "core/registry.h"
#include "functions/models/models.h"

namespace viva {

// The functions that `people(t)` is made of; see plan/table_functions/people.cc. Their names have
// spaces, so no user's function can take them.
void AddPeople(const ModelContext& context, Registry& registry);

}  // namespace viva
