#include "statements/statements.h"

#include "core/status.h"
#include "engine/materialize.h"
#include "engine/result_data.h"
#include "exec/search/table_index.h"
#include "plan/binder.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/printer.h"

namespace viva {
namespace {

const IndexEntry* FindIndex(const Catalog& catalog, std::string_view name) {
  for (const Table& table : catalog.tables) {
    if (const IndexEntry* index = FindNamed(table.indexes, name)) return index;
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<Result> CreateIndex(Session& session, const Name& table_name, const Name& name,
                                   const Expr& column, bool if_not_exists) {
  RETURN_IF_ERROR(At(CheckName("index", name.text), name.position));
  IndexEntry index{.name = name.text};
  ASSIGN_OR_RETURN(index.sql, ToSql(column));
  // Gives the index's table, or null if IF NOT EXISTS leaves nothing to do.
  const auto check = [&](const Catalog& catalog) -> absl::StatusOr<const Table*> {
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(catalog, table_name));
    if (FindIndex(catalog, index.name)) {
      if (if_not_exists) return nullptr;
      return At(QueryError("there is already an index ", index.name), name.position);
    }
    RETURN_IF_ERROR(At(BindIndex(index, *table, session.BindContextFor(catalog)).status(),
                       NodeOf(column).position));
    return table;
  };
  ASSIGN_OR_RETURN(const auto before, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, check(*before));
  if (!table) return MakeResult({}, {});

  // The long part comes first, so that a failure or a stop changes nothing but the cache.
  ASSIGN_OR_RETURN(Result computed, Materialize(session, Query::Table(table->name).UsingNoHints(),
                                                {Call("VECTOR OF", {column})}));
  RETURN_IF_ERROR(
      session.ChangeCatalog("create index", [&](const Catalog& catalog, CatalogEdit& edit) {
        ASSIGN_OR_RETURN(const Table* newest, check(catalog));
        if (newest) index.id = edit.Put(ToEntry(index, newest->id));
        return absl::OkStatus();
      }));
  const absl::Status built = UpdateIndexes(session, table_name);
  if (!built.ok() && index.id != 0) DropIndex(session, name, false).IgnoreError();
  RETURN_IF_ERROR(built);
  return computed;
}

absl::Status DropIndex(Session& session, const Name& name, bool if_exists) {
  RETURN_IF_ERROR(
      session.ChangeCatalog("drop index", [&](const Catalog& catalog, CatalogEdit& edit) {
        const IndexEntry* index = FindIndex(catalog, name.text);
        if (index) edit.Remove(index->id);
        if (index || if_exists) return absl::OkStatus();
        std::vector<IndexEntry> all;
        for (const Table& table : catalog.tables)
          all.insert(all.end(), table.indexes.begin(), table.indexes.end());
        return At(UnknownNameAmong("index", name.text, all), name.position);
      }));
  return FreeDroppedIndexes(session);
}

static absl::StatusOr<Result> ShowIndexes(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    for (const IndexEntry& index : table.indexes) {
      const auto bytes = session.store().side_files->SizeOf(TableIndexes::FileOf(index.id));
      rows.push_back({index.name, table.name, index.sql, bytes.value_or(0)});
    }
  }
  const Type text = Type::Text();
  return MakeResult(
      {{"name", text}, {"table_name", text}, {"definition", text}, {"bytes", Type::BigInt()}},
      rows);
}

absl::Status FreeDroppedIndexes(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  session.indexes().KeepOnly(*catalog, *session.store().side_files);
  return absl::OkStatus();
}

const bool kCreateIndex = RegisterStatement({"CREATE INDEX"}, [](const StatementParser& in) {
  const bool if_not_exists = in.tokens.Accept("IF NOT EXISTS");
  const Name name = in.tokens.ExpectName("a name for the index");
  in.tokens.Expect("ON");
  const Name table = in.ParseTable();
  in.tokens.Expect("(");
  const Expr column = in.query.ParseExpr();
  in.tokens.Expect(")");
  return Defer(CreateIndex, table, name, column, if_not_exists);
});
const bool kDropIndex = RegisterDrop("DROP INDEX", DropIndex);
const bool kShowIndexes = RegisterStatement("SHOW INDEXES", ShowIndexes);

}  // namespace viva
