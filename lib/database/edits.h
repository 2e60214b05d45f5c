#pragma once

#include "absl/status/statusor.h"
#include "database/engine.h"
#include "database/queries.h"
#include "sql/statement.h"
#include "viva/result.h"

// Changing the rows of an ordinary table, or the videos of a video table. The new values are
// computed without locking the catalog; if the table changes meanwhile, the statement starts again.
namespace viva {

absl::StatusOr<Result> DeleteRows(Session& session, const statement::Delete& erase);
absl::StatusOr<Result> UpdateRows(Session& session, const statement::Update& update);

// The places in an ordinary table of the rows that DELETE would take, in order.
absl::StatusOr<QueryReport> PickRows(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Table& table, const QueryNode& rows,
                                     std::vector<std::size_t>& places);

}  // namespace viva
