#include "database/index_catalog.h"

#include "core/status.h"
#include "database/example_embedder.h"
#include "database/materialize.h"
#include "database/result_data.h"
#include "exec/table_index.h"
#include "plan/nearest.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/printer.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;

const IndexEntry* FindIndex(const Catalog& catalog, std::string_view name) {
  for (const Table& table : catalog.tables) {
    if (const IndexEntry* index = FindNamed(table.indexes, name)) return index;
  }
  return nullptr;
}

// The table for the index; null if there is nothing to do, as one of its name exists and may.
absl::StatusOr<const Table*> CheckNewIndex(Session& session, const Catalog& catalog,
                                           const statement::CreateIndex& create,
                                           const IndexEntry& index) {
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(catalog, create.table));
  if (FindIndex(catalog, index.name)) {
    if (create.if_not_exists) return nullptr;
    return At(QueryError("there is already an index ", index.name), create.name.position);
  }
  RETURN_IF_ERROR(
      At(BindIndex(index, *table, session.VocabularyFor(catalog, Use::kCheckTypes)).status(),
         NodeOf(create.column).position));
  return table;
}

}  // namespace

absl::StatusOr<Result> CreateIndex(Session& session, const statement::CreateIndex& create) {
  RETURN_IF_ERROR(At(CheckName("index", create.name.text), create.name.position));
  IndexEntry index{.name = create.name.text};
  ASSIGN_OR_RETURN(index.sql, ToSql(create.column));
  ASSIGN_OR_RETURN(const auto before, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const Table* table, CheckNewIndex(session, *before, create, index));
  if (!table) return MakeResult({}, {});

  // The long part comes first, so that a failure or a stop changes nothing but the cache.
  ASSIGN_OR_RETURN(Result computed, Materialize(session, {Query::Table(table->name).UsingNoHints(),
                                                          {Call("VECTOR OF", {create.column})}}));
  RETURN_IF_ERROR(session.store->catalog.Change(
      "create index", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* newest, CheckNewIndex(session, catalog, create, index));
        if (newest) index.id = edit.Put(ToEntry(index, newest->id));
        return absl::OkStatus();
      }));
  const absl::Status built = UpdateIndexes(session, create.table);
  if (!built.ok() && index.id != 0) DropIndex(session, {create.name}).IgnoreError();
  RETURN_IF_ERROR(built);
  return computed;
}

absl::Status DropIndex(Session& session, const statement::DropIndex& drop) {
  RETURN_IF_ERROR(
      session.store->catalog.Change("drop index", [&](const Catalog& catalog, CatalogEdit& edit) {
        const IndexEntry* index = FindIndex(catalog, drop.index.text);
        if (index) edit.Remove(index->id);
        if (index || drop.if_exists) return absl::OkStatus();
        std::vector<IndexEntry> all;
        for (const Table& table : catalog.tables)
          all.insert(all.end(), table.indexes.begin(), table.indexes.end());
        return At(UnknownNameAmong("index", drop.index.text, all), drop.index.position);
      }));
  return FreeDroppedIndexes(session);
}

absl::StatusOr<Result> ShowIndexes(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    for (const IndexEntry& index : table.indexes) {
      const auto bytes = session.store->side_files->SizeOf(TableIndexes::FileOf(index.id));
      rows.push_back({index.name, table.name, index.sql, bytes.value_or(0)});
    }
  }
  const Type text = Type::Text();
  return MakeResult(
      {{"name", text}, {"table_name", text}, {"definition", text}, {"bytes", Type::BigInt()}},
      rows);
}

absl::Status UpdateIndexes(Session& session, const Name& name) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, name));
  QueryContext context = session.ContextFor(catalog);
  for (const IndexEntry& index : table->indexes) {
    ASSIGN_OR_RETURN(
        const TermPtr vector,
        BindIndex(index, *table,
                  session.VocabularyFor(*catalog, Use::kRun, {}, MakeExampleEmbedder(context))));
    RETURN_IF_ERROR(session.indexes.For(index, vector)->Read(*table, vector, context).status());
  }
  for (const std::string& warning : context.tally->warnings())
    session.Log(LogLevel::kAdvice, warning);
  return absl::OkStatus();
}

absl::Status FreeDroppedIndexes(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  session.indexes.KeepOnly(*catalog, *session.store->side_files);
  return absl::OkStatus();
}

}  // namespace viva
