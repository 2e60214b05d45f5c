#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// The statements about vector indexes.

namespace viva {

absl::StatusOr<Result> CreateIndex(Session& session, const statement::CreateIndex& create);
absl::Status DropIndex(Session& session, const statement::DropIndex& drop);
absl::StatusOr<Result> ShowIndexes(Session& session);

// Has each of the table's indexes take in what the cache has for it.
absl::Status UpdateIndexes(Session& session, const Name& name);
// After a change that may have removed some.
absl::Status FreeDroppedIndexes(Session& session);

}  // namespace viva
