#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

absl::StatusOr<Result> ShowVersions(Session& session);
absl::Status UndropTable(Session& session, const statement::UndropTable& undrop);
absl::Status Clone(Session& session, const statement::Clone& clone);

}  // namespace viva
