#pragma once

#include "absl/status/status.h"
#include "store/store.h"

namespace viva {

// Gives the detectors of a database of format 1 their defaults, in a version of its own, so that
// the versions before it keep their answers. It does nothing to any other database.
absl::Status UpgradeDetectors(Store& store);

}  // namespace viva
