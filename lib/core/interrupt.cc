#include "core/interrupt.h"

#include "core/status.h"

namespace viva {
namespace {

thread_local InterruptScope* innermost_scope = nullptr;

}  // namespace

InterruptScope::InterruptScope(std::function<absl::Status()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

void CheckInterrupt() {
  if (!innermost_scope) return;
  if (absl::Status status = innermost_scope->poll_(); !status.ok())
    throw Interrupted(std::move(status));
}

}  // namespace viva
