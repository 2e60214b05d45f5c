#pragma once

#include <cstddef>
#include <stop_token>

#include "absl/functional/function_ref.h"
#include "database/engine.h"

namespace viva {

// Does `chore(i, stop)` for each i below `count`, side by side, and counts each as one of progress.
// A chore must not throw, and returns whether to go on. After a stop some are not done.
//
// Those that wait for a server or a worker get more threads than there are cores.
void DoChores(Session& session, std::size_t count, bool are_remote,
              absl::FunctionRef<bool(std::size_t i, const std::stop_token& stop)> chore);

}  // namespace viva
