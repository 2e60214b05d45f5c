#pragma once

#include <string>
#include <vector>

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// Computing ahead of any query.

namespace viva {

absl::StatusOr<Result> Materialize(Session& session, const statement::Materialize& materialize);

// What a MATERIALIZE selects for each of its columns: the column, or for an IMAGE the call that
// stores it. The registry must not outlive `catalog`.
void AddMaterialized(const Catalog& catalog, const std::shared_ptr<SideFiles>& files,
                     Registry& registry);

// The item as SQL. A new table has no virtual column to name, so text that names none is SQL.
absl::StatusOr<std::string> DefinitionOf(const Item& item, const Table& table);

// The SQL of an ingest's columns, checked against the table as it will be.
absl::StatusOr<std::vector<std::string>> DefineIngestColumns(const std::vector<Item>& columns,
                                                             const Table& table,
                                                             const Vocabulary& vocabulary);

// Computes the table's ingest columns and its indexes' vectors for these of its videos, in one
// decode.
absl::StatusOr<Result> MaterializeIngested(Session& session, const Name& name,
                                           const std::vector<std::string>& sources);

}  // namespace viva
