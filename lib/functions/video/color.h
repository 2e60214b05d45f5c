#pragma once

#include <memory>

#include "core/function.h"

namespace viva {

// The cached function behind `color`, for a cluster's worker.
const std::shared_ptr<Function>& ColorFunction();

}  // namespace viva
