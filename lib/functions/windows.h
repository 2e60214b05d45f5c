#pragma once

#include "core/registry.h"
#include "store/catalog.h"

namespace viva {

// Making, padding, merging and comparing windows. A window is kept within its video, which is why
// they need the catalog; the registry must not outlive it.
void AddWindows(const Catalog& catalog, Registry& registry);

}  // namespace viva
