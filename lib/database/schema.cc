#include "database/schema.h"

#include "database/index_catalog.h"
#include "database/metadata.h"
#include "database/result_data.h"
#include "plan/binder.h"
#include "plan/columns.h"
#include "plan/hints.h"
#include "plan/planner.h"
#include "plan/steps.h"
#include "sql/location.h"
#include "sql/printer.h"

namespace viva {
namespace {

Vocabulary VocabularyFor(Session& session, const Catalog& catalog) {
  return session.VocabularyFor(catalog, FunctionCatalog::Use::kCheckTypes);
}

// Whether there is nothing to do, as the column exists and may.
absl::StatusOr<bool> CheckNewColumn(const Table& table, const Name& name, bool if_not_exists) {
  RETURN_IF_ERROR(At(CheckName("column", name.text), name.position));
  if (table.holds_video() && IsBuiltinFrameColumn(name.text))
    return At(QueryError(name.text, " is the name of a built-in column"), name.position);
  const bool exists = FindNamed(table.columns, name.text) || FindNamed(table.metadata, name.text) ||
                      FindNamed(table.fields, name.text);
  if (exists && !if_not_exists)
    return At(QueryError(table.name, " already has a column ", name.text), name.position);
  return exists;
}

absl::Status FixedColumns(const Table& table) {
  return QueryError("the stored columns of ", table.name,
                    " are fixed; CREATE OR REPLACE TABLE ... AS SELECT makes it anew with others");
}

// Fails if a virtual column that works in `before` would not in `after`.
absl::Status CheckStillDefined(const Table& before, const Table& after,
                               const Vocabulary& vocabulary) {
  for (const VirtualColumn& column : after.columns) {
    if (!BindOn(after, Col(column.name), vocabulary).ok() &&
        BindOn(before, Col(column.name), vocabulary).ok()) {
      return QueryError("column ", column.name, " is defined by it; drop that one first");
    }
  }
  for (const HintEntry& hint : before.hints) {
    if (!BindHint(hint, after, vocabulary).ok() && BindHint(hint, before, vocabulary).ok())
      return QueryError("hint ", hint.name, " reads it; drop that first");
  }
  const auto breaks = [&](const std::string& sql) {
    return !BindDefinition(after, sql, vocabulary).ok() &&
           BindDefinition(before, sql, vocabulary).ok();
  };
  for (const IndexEntry& index : before.indexes) {
    if (breaks(index.sql)) return QueryError("index ", index.name, " reads it; drop that first");
  }
  if (before.retention && breaks(before.retention->except))
    return QueryError("the table's retention reads it; set another first");
  if (std::ranges::any_of(before.ingest_columns.sql, breaks))
    return QueryError("the table materialises it at ingest; ingest with another materialize first");
  return absl::OkStatus();
}

}  // namespace

absl::Status AddColumn(Session& session, const statement::AddColumn& add) {
  const std::string& name = add.column.text;

  return session.store->catalog.Change(
      "add column", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, add.table));
        ASSIGN_OR_RETURN(const bool exists, CheckNewColumn(*table, add.column, add.if_not_exists));
        if (exists) return absl::OkStatus();
        ASSIGN_OR_RETURN(const TermPtr term,
                         BindOn(*table, add.expression, VocabularyFor(session, catalog)));
        if (term->has_aggregate || term->has_over_or_unnest) {
          return At(QueryError("a column is made from its own row, so it cannot hold an aggregate, "
                               "time_window, OVER or unnest"),
                    NodeOf(add.expression).position);
        }
        ASSIGN_OR_RETURN(const std::string sql, ToSql(add.expression));
        if (!IsUtf8(sql)) return QueryError("the definition of a column must be UTF-8 text");
        edit.Put(ToEntry(VirtualColumn{.name = name, .sql = sql}, table->id));
        return absl::OkStatus();
      });
}

absl::Status AddMetadata(Session& session, const statement::AddMetadata& add) {
  return session.store->catalog.Change(
      "add column", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, add.table));
        ASSIGN_OR_RETURN(const bool exists, CheckNewColumn(*table, add.column, add.if_not_exists));
        if (exists) return absl::OkStatus();
        if (!table->holds_video()) return FixedColumns(*table);
        MetadataSchema schema(*table, session.zone);
        RETURN_IF_ERROR(Prefixed(schema.Declare(add.column.text, add.type), "metadata ",
                                 add.column.text, ": "));
        schema.Save(edit);
        return absl::OkStatus();
      });
}

absl::Status DropColumn(Session& session, const statement::DropColumn& drop) {
  const std::string& name = drop.column.text;
  return session.store->catalog.Change(
      "drop column", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, drop.table));
        if (FindNamed(table->fields, name)) return FixedColumns(*table);
        if (table->holds_video() && IsBuiltinFrameColumn(name))
          return At(QueryError("a built-in column cannot be dropped"), drop.column.position);
        Table after{.name = table->name, .fields = table->fields};
        std::vector<std::string> known;
        const auto keep_others = [&](const auto& columns, auto& kept) {
          for (const auto& column : columns) {
            known.push_back(column.name);
            absl::EqualsIgnoreCase(column.name, name) ? edit.Remove(column.id)
                                                      : kept.push_back(column);
          }
        };
        keep_others(table->columns, after.columns);
        keep_others(table->metadata, after.metadata);
        if (known.size() == after.columns.size() + after.metadata.size()) {
          return drop.if_exists ? absl::OkStatus()
                                : At(UnknownName("column", name, known), drop.column.position);
        }
        RETURN_IF_ERROR(
            At(Prefixed(CheckStillDefined(*table, after, VocabularyFor(session, catalog)),
                        "cannot drop ", name, ": "),
               drop.column.position));
        for (Video video : table->videos) {
          if (video.metadata.erase(name) != 0) edit.Put(ToEntry(video, table->id));
        }
        return absl::OkStatus();
      });
}

absl::Status DropTable(Session& session, const statement::DropTable& drop) {
  RETURN_IF_ERROR(
      session.store->catalog.Change("drop table", [&](const Catalog& catalog, CatalogEdit& edit) {
        const absl::StatusOr<const Table*> table = FindTable(catalog, drop.table);
        if (table.ok()) edit.Remove((*table)->id);
        return drop.if_exists ? absl::OkStatus() : table.status();
      }));
  return FreeDroppedIndexes(session);
}

absl::StatusOr<Result> Describe(Session& session, const statement::Describe& describe) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  ASSIGN_OR_RETURN(const Table* table,
                   (describe.videos ? FindVideoTable : FindTable)(*catalog, describe.table));
  std::vector<std::vector<Value>> rows;
  for (const Field& column : describe.videos ? VideoColumns(*table) : StoredColumns(*table)) {
    rows.push_back({column.name, column.type.ToString(), {}});
  }
  if (!describe.videos) {
    if (table->holds_video()) rows.push_back({kTimeWindow, Type::Window().ToString(), {}});
    const Vocabulary vocabulary = VocabularyFor(session, *catalog);
    for (const VirtualColumn& column : table->columns) {
      // It has no type while a function that it calls is gone.
      const absl::StatusOr<TermPtr> term = BindOn(*table, Col(column.name), vocabulary);
      rows.push_back({column.name, term.ok() ? (*term)->type.ToString() : Value(), column.sql});
    }
  }
  const Type text = Type::Text();
  return MakeResult({{"column_name", text}, {"column_type", text}, {"definition", text}}, rows);
}

}  // namespace viva
