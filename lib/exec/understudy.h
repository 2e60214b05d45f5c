#pragma once

#include <memory>

#include "core/function.h"

namespace viva {

// Stands in for a function in a rehearsal: it claims to cost `seconds` a call, and makes up its
// results, which all differ. Its lists have `elements` on average. It is for one thread.
std::shared_ptr<Function> MakeUnderstudy(Signature signature, double seconds, double elements);

}  // namespace viva
