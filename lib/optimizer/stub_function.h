#pragma once

#include <memory>

#include "core/function.h"

namespace viva {

// Stands in for a function in a dry run. The stub claims to cost `seconds` a call, and makes up
// results that all differ, with `elements` in a list on average. It is not thread-safe.
std::shared_ptr<Function> MakeStubFunction(Signature signature, double seconds, double elements);

}  // namespace viva
