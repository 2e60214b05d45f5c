#include "database/history.h"

#include "database/result_data.h"
#include "database/snapshot.h"
#include "plan/hints.h"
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
  // The names of hints and of indexes are the database's.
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

absl::StatusOr<Result> ShowVersions(Session& session) {
  ASSIGN_OR_RETURN(const std::vector<Chain::Version> versions, Chain(*session.store->file).All());
  std::vector<std::vector<Value>> rows;
  rows.reserve(versions.size());
  for (const Chain::Version& version : versions)
    rows.push_back({version.number, version.time, version.change});
  return MakeResult(
      {{"number", Type::BigInt()}, {"time", Type::Timestamp()}, {"change", Type::Text()}}, rows, {},
      session.zone);
}

absl::Status UndropTable(Session& session, const statement::UndropTable& undrop) {
  CatalogStore& store = session.store->catalog;
  return store.Change(
      "undrop table", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        RETURN_IF_ERROR(CheckNameIsFree(catalog, undrop.table));
        ASSIGN_OR_RETURN(const std::int64_t version, store.LastVersionWith(undrop.table.text));
        ASSIGN_OR_RETURN(const Catalog then, store.At(version, catalog.last_fragment));
        const Table* table = FindNamed(then.tables, undrop.table.text);
        if (!table)
          return At(QueryError("no table called ", undrop.table.text, " has been dropped"),
                    undrop.table.position);
        PutCopy(*table, catalog, edit);
        return absl::OkStatus();
      });
}

absl::Status Clone(Session& session, const statement::Clone& clone) {
  const QueryNode& rows = NodeOf(clone.rows);
  if (!rows.IsOneTable() || rows.where || rows.from[0].window || rows.from[0].sample)
    return QueryError("a clone is of a whole table, with at most an AT");
  return session.store->catalog.Change(
      "clone table", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        RETURN_IF_ERROR(CheckNameIsFree(catalog, clone.table));
        ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, clone.rows));
        ASSIGN_OR_RETURN(const Table* original,
                         TableIn(*snapshot.catalog, NodeOf(snapshot.query).from[0]));
        Table copy = *original;
        copy.name = clone.table.text;
        copy.indexes.clear();
        copy.retention.reset();
        for (Video& video : copy.videos.Edit()) {
          if (video.recording) video.recording->frozen_at = video.segment.frames;
        }
        PutCopy(std::move(copy), catalog, edit);
        return absl::OkStatus();
      });
}

}  // namespace viva
