#pragma once

#include "absl/status/statusor.h"
#include "database/arrow_import.h"
#include "database/engine.h"
#include "database/queries.h"
#include "sql/statement.h"
#include "viva/result.h"

// Making ordinary tables, and adding to them.
namespace viva {

absl::StatusOr<Result> CreateTable(Session& session, const statement::CreateTable& create);
absl::Status ImportTable(Session& session, const Name& name, ArrowReader& rows, bool replace,
                         const std::filesystem::path& file);
absl::StatusOr<Result> InsertRows(Session& session, const statement::Insert& insert);

// The functions behind the vectors that a query gave, for RowChunk::embedders: those that it
// called, or else those of the tables that it read.
std::vector<std::string> EmbeddersOf(const QueryReport& report, const Catalog& catalog);

}  // namespace viva
