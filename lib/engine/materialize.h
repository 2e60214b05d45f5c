#pragma once

#include <string>
#include <vector>

#include "engine/session.h"
#include "sql/syntax.h"
#include "viva/result.h"

// MATERIALIZE, and the columns and indexes that a table computes at ingest.

namespace viva {

absl::StatusOr<Result> Materialize(Session& session, const Query& source,
                                   const std::vector<Expr>& columns);

// What a MATERIALIZE selects for each of its columns: the column, or for an IMAGE the call that
// stores it. The registry must not outlive `catalog`.
void AddMaterialized(const Catalog& catalog, const std::shared_ptr<SideFiles>& files,
                     Registry& registry);

// The item as SQL. A column name that is no virtual column of the table is itself taken as SQL.
absl::StatusOr<std::string> DefinitionOf(const Item& item, const Table& table);

// The SQL of an ingest's columns, checked against the table as it will be.
absl::StatusOr<std::vector<std::string>> DefineIngestColumns(const std::vector<Item>& columns,
                                                             const Table& table,
                                                             const BindContext& bind_context);

// Computes the table's ingest columns and its indexes' vectors for these of its videos, in one
// decode.
absl::StatusOr<Result> MaterializeIngested(Session& session, const Name& name,
                                           const std::vector<std::string>& sources);

// Adds the vectors that the cache has to each of the table's indexes.
absl::Status UpdateIndexes(Session& session, const Name& name);

}  // namespace viva
