#pragma once

#include "absl/status/statusor.h"
#include "database/arrow_import.h"
#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// Making ordinary tables, and adding to them.
namespace viva {

absl::StatusOr<Result> CreateTable(Session& session, const statement::CreateTable& create);
absl::Status ImportTable(Session& session, const Name& name, ArrowReader& rows, bool replace);
absl::StatusOr<Result> InsertRows(Session& session, const statement::Insert& insert);

}  // namespace viva
