#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

absl::StatusOr<Result> ShowCache(Session& session);
absl::StatusOr<Result> DropCache(Session& session, const statement::DropCache& drop);

}  // namespace viva
