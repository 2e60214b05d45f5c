#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// The statements about hints. docs/hints.md describes their results.

namespace viva {

absl::Status CreateHint(Session& session, const statement::CreateHint& create);
absl::Status DropHint(Session& session, const statement::DropHint& drop);
absl::StatusOr<Result> ShowHints(Session& session);

// Each is in a file of its own.
absl::StatusOr<Result> CheckHint(Session& session, const statement::CheckHint& check);
absl::StatusOr<Result> SuggestHints(Session& session, const statement::SuggestHints& suggest);

}  // namespace viva
