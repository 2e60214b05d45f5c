#pragma once

#include "core/registry.h"
#include "store/catalog.h"

namespace viva {

// The aggregates behind crossings and visits. Each reads one track's boxes, in order of time, and
// gives a list of its events; see plan/events.h. Angles and distances are those on the screen, so
// they need the catalog for the shape of a frame. The registry must not outlive it.
void AddEvents(const Catalog& catalog, Registry& registry);

}  // namespace viva
