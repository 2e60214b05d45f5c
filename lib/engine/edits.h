#pragma once

#include "absl/status/statusor.h"
#include "engine/queries.h"
#include "engine/session.h"
#include "sql/syntax.h"
#include "viva/result.h"

// Changing the rows of an ordinary table, or the videos of a video table. The new values are
// computed without locking the catalog; if the table changes meanwhile, the statement starts again.
namespace viva {

using Assignments = std::vector<std::pair<Name, Expr>>;

absl::StatusOr<Result> DeleteRows(Session& session, const Query& rows);
absl::StatusOr<Result> UpdateRows(Session& session, const Query& rows, const Assignments& values);

// The rows of each chunk of an ordinary table, by the chunk's id.
using RowsByChunk = std::map<std::int64_t, Rows>;

// Finds the rows of an ordinary table that DELETE would take.
absl::StatusOr<QueryReport> PickRows(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Table& table, const QueryNode& rows, RowsByChunk& found);

}  // namespace viva
