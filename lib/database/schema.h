#pragma once

#include "absl/status/statusor.h"
#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// The statements about a table's columns.

namespace viva {

absl::Status AddColumn(Session& session, const statement::AddColumn& add);
absl::Status AddMetadata(Session& session, const statement::AddMetadata& add);
absl::Status DropColumn(Session& session, const statement::DropColumn& drop);
absl::Status DropTable(Session& session, const statement::DropTable& drop);
absl::StatusOr<Result> Describe(Session& session, const statement::Describe& describe);

}  // namespace viva
