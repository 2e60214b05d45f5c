#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

absl::StatusOr<Result> SetRetention(Session& session, const statement::SetRetention& set);
absl::StatusOr<Result> ShowRetention(Session& session);

// Erases what has expired, and logs what goes wrong, until the session is stopped.
absl::Status KeepRetention(Session& session);

}  // namespace viva
