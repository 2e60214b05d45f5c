#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

namespace viva {

absl::StatusOr<Result> Backup(Session& session, const statement::Backup& backup);

}  // namespace viva
