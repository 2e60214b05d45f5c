#pragma once

#include <cstddef>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "engine/session.h"

namespace viva {

// Runs `task(i, stop)` in parallel for each i below `count`, and reports each as a unit of
// progress. A task must not throw, and returns false to stop the rest. With `are_remote` the tasks
// wait for a server, and so get more threads than there are cores.
void ParallelFor(Session& session, std::size_t count, bool are_remote,
                 absl::FunctionRef<bool(std::size_t i, const std::stop_token& stop)> task);

}  // namespace viva
