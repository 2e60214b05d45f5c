#include "statements/statements.h"

#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "store/chain.h"

namespace viva {
namespace {

absl::Status CheckNameIsFree(const Catalog& catalog, const Name& name) {
  RETURN_IF_ERROR(At(CheckName("table", name.text), name.position));
  const Table* taken = FindNamed(catalog.tables, name.text);
  return taken ? At(QueryError("there is already a table ", taken->name), name.position)
               : absl::OkStatus();
}

// Makes a table of new entries that name the same videos and rows.
void PutCopy(Table table, const Catalog& catalog, CatalogEdit& edit) {
  table.id = 0;
  table.id = edit.Put(ToEntry(table));
  const auto put = [&](auto part) {
    part.id = 0;
    edit.Put(ToEntry(part, table.id));
  };
  // Hints and indexes have names that are unique in the database, so a clash gets a suffix.
  const auto put_named = [&]<typename Part>(std::vector<Part> Table::* parts) {
    for (Part part : table.*parts) {
      while (std::ranges::any_of(catalog.tables, [&](const Table& other) {
        return FindNamed(other.*parts, part.name) != nullptr;
      }))
        absl::StrAppend(&part.name, "_", table.name);
      put(std::move(part));
    }
  };
  std::ranges::for_each(table.metadata, put);
  std::ranges::for_each(table.columns, put);
  std::ranges::for_each(table.videos, put);
  std::ranges::for_each(table.chunks, put);
  std::ranges::for_each(table.corrections, put);
  put_named(&Table::hints);
  put_named(&Table::indexes);
  if (!table.ingest_columns.sql.empty()) put(table.ingest_columns);
  if (table.retention) put(*table.retention);
}

}  // namespace

static absl::StatusOr<Result> ShowVersions(Session& session) {
  ASSIGN_OR_RETURN(const std::vector<Chain::Version> versions, Chain(*session.store().file).All());
  std::vector<std::vector<Value>> rows;
  rows.reserve(versions.size());
  for (const Chain::Version& version : versions)
    rows.push_back({version.number, version.time, version.change});
  return MakeResult(
      {{"number", Type::BigInt()}, {"time", Type::Timestamp()}, {"change", Type::Text()}}, rows, {},
      session.zone());
}

absl::Status UndropTable(Session& session, const Name& name) {
  CatalogStore& store = session.store().catalog;
  return store.Change("undrop table", [&](const Catalog& catalog, CatalogEdit& edit) {
    RETURN_IF_ERROR(CheckNameIsFree(catalog, name));
    ASSIGN_OR_RETURN(const std::int64_t version, store.LastVersionWith(name.text));
    ASSIGN_OR_RETURN(const Catalog then, store.At(version, catalog.last_fragment));
    const Table* table = FindNamed(then.tables, name.text);
    if (!table)
      return At(QueryError("no table called ", name.text, " has been dropped"), name.position);
    PutCopy(*table, catalog, edit);
    return absl::OkStatus();
  });
}

absl::Status Clone(Session& session, const Name& name, const Query& source) {
  const QueryNode& rows = NodeOf(source);
  if (!rows.IsOneTable() || rows.where || rows.from[0].window || rows.from[0].sample)
    return QueryError("a clone is of a whole table, with at most an AT");
  return session.ChangeCatalog("clone table", [&](const Catalog& catalog, CatalogEdit& edit) {
    RETURN_IF_ERROR(CheckNameIsFree(catalog, name));
    ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, source));
    ASSIGN_OR_RETURN(const Table* original,
                     TableIn(*snapshot.catalog, NodeOf(snapshot.query).from[0]));
    Table copy = *original;
    copy.name = name.text;
    copy.indexes.clear();
    copy.retention.reset();
    for (Video& video : copy.videos.Edit()) {
      if (video.recording) video.recording->frozen_at = video.segment.frames;
    }
    PutCopy(std::move(copy), catalog, edit);
    return absl::OkStatus();
  });
}

const bool kShowVersions = RegisterStatement("SHOW VERSIONS", ShowVersions);
const bool kUndropTable = RegisterStatement({"UNDROP TABLE"}, [](const StatementParser& in) {
  return Defer(UndropTable, in.ParseTable());
});

}  // namespace viva
