#pragma once

#include "absl/status/statusor.h"
#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// Changing the rows of an ordinary table, or the videos of a video table. The new values are
// computed without locking the catalog; if the table changes meanwhile, the statement starts again.
namespace viva {

absl::StatusOr<Result> DeleteRows(Session& session, const statement::Delete& erase);
absl::StatusOr<Result> UpdateRows(Session& session, const statement::Update& update);

}  // namespace viva
