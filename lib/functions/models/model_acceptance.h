#pragma once

#include "store/catalog.h"

// A model's package can hold code, and a database may have come from anyone. So a model at a path
// runs only if this machine's user has accepted it, by creating it or with ACCEPT MODEL. That is
// kept in the user's cache, where no database can write. The same holds for a model on a server,
// whose acceptance is for its address and for the variable that holds its key.

namespace viva {

bool IsAccepted(const ModelEntry& model);
void Accept(const ModelEntry& model);
// For a worker, whose driver sends only what its own user has accepted.
void AcceptForThisProcess(const ModelEntry& model);

}  // namespace viva
