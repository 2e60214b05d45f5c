#include "statements/statements.h"

#include <algorithm>

#include "core/values.h"
#include "engine/metadata.h"
#include "engine/result_data.h"
#include "erasure/erasure.h"
#include "plan/binder.h"
#include "plan/columns.h"
#include "plan/hints.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/printer.h"

namespace viva {
namespace {

// Returns true if IF NOT EXISTS leaves nothing to do.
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
                               const BindContext& bind_context) {
  for (const VirtualColumn& column : after.columns) {
    if (!BindOn(after, Col(column.name), bind_context).ok() &&
        BindOn(before, Col(column.name), bind_context).ok()) {
      return QueryError("column ", column.name, " is defined by it; drop that one first");
    }
  }
  for (const HintEntry& hint : before.hints) {
    if (!BindHint(hint, after, bind_context).ok() && BindHint(hint, before, bind_context).ok())
      return QueryError("hint ", hint.name, " reads it; drop that first");
  }
  const auto breaks = [&](const std::string& sql) {
    return !BindDefinition(after, sql, bind_context).ok() &&
           BindDefinition(before, sql, bind_context).ok();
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

absl::Status AddColumn(Session& session, const Name& table_name, const Name& column,
                       const Expr& expression, bool if_not_exists) {
  return session.ChangeCatalog("add column", [&](const Catalog& catalog, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, table_name));
    ASSIGN_OR_RETURN(const bool exists, CheckNewColumn(*table, column, if_not_exists));
    if (exists) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ExprPtr expr,
                     BindOn(*table, expression, session.BindContextFor(catalog)));
    if (expr->has_aggregate || expr->has_over_or_unnest) {
      return At(QueryError("a column is made from its own row, so it cannot hold an aggregate, "
                           "time_window, OVER or unnest"),
                NodeOf(expression).position);
    }
    ASSIGN_OR_RETURN(const std::string sql, ToSql(expression));
    if (!IsUtf8(sql)) return QueryError("the definition of a column must be UTF-8 text");
    edit.Put(ToEntry(VirtualColumn{.name = column.text, .sql = sql}, table->id));
    return absl::OkStatus();
  });
}

absl::Status AddMetadata(Session& session, const Name& table_name, const Name& column,
                         const Type& type, bool if_not_exists) {
  return session.ChangeCatalog("add column", [&](const Catalog& catalog, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, table_name));
    ASSIGN_OR_RETURN(const bool exists, CheckNewColumn(*table, column, if_not_exists));
    if (exists) return absl::OkStatus();
    if (!table->holds_video()) return FixedColumns(*table);
    MetadataSchema schema(*table, session.zone());
    RETURN_IF_ERROR(Prefixed(schema.Declare(column.text, type), "metadata ", column.text, ": "));
    schema.Save(edit);
    return absl::OkStatus();
  });
}

absl::Status DropColumn(Session& session, const Name& table_name, const Name& dropped,
                        bool if_exists) {
  const std::string& name = dropped.text;
  return session.ChangeCatalog("drop column", [&](const Catalog& catalog, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, table_name));
    if (FindNamed(table->fields, name)) return FixedColumns(*table);
    if (table->holds_video() && IsBuiltinFrameColumn(name))
      return At(QueryError("a built-in column cannot be dropped"), dropped.position);
    Table after{.name = table->name, .fields = table->fields};
    std::vector<std::string> known;
    const auto keep_others = [&](const auto& columns, auto& kept) {
      for (const auto& column : columns) {
        known.push_back(column.name);
        absl::EqualsIgnoreCase(column.name, name) ? edit.Remove(column.id) : kept.push_back(column);
      }
    };
    keep_others(table->columns, after.columns);
    keep_others(table->metadata, after.metadata);
    if (known.size() == after.columns.size() + after.metadata.size()) {
      return if_exists ? absl::OkStatus()
                       : At(UnknownName("column", name, known), dropped.position);
    }
    RETURN_IF_ERROR(At(Prefixed(CheckStillDefined(*table, after, session.BindContextFor(catalog)),
                                "cannot drop ", name, ": "),
                       dropped.position));
    for (Video video : table->videos) {
      if (video.metadata.erase(name) != 0) edit.Put(ToEntry(video, table->id));
    }
    return absl::OkStatus();
  });
}

absl::Status DropTable(Session& session, const Name& name, bool if_exists) {
  RETURN_IF_ERROR(
      session.ChangeCatalog("drop table", [&](const Catalog& catalog, CatalogEdit& edit) {
        const absl::StatusOr<const Table*> table = FindTable(catalog, name);
        if (table.ok()) edit.Remove((*table)->id);
        return if_exists ? absl::OkStatus() : table.status();
      }));
  return FreeDroppedIndexes(session);
}

absl::StatusOr<Result> DescribeTable(Session& session, const Name& name, bool of_videos) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, (of_videos ? FindVideoTable : FindTable)(*catalog, name));
  std::vector<std::vector<Value>> rows;
  for (const Field& column : of_videos ? VideoColumns(*table) : StoredColumns(*table))
    rows.push_back({column.name, column.type.ToString(), {}});
  if (!of_videos) {
    if (table->holds_video()) rows.push_back({kTimeWindow, Type::Window().ToString(), {}});
    const BindContext bind_context = session.BindContextFor(*catalog);
    for (const VirtualColumn& column : table->columns) {
      // A column has no type while a function that it calls is missing.
      const absl::StatusOr<ExprPtr> expr = BindOn(*table, Col(column.name), bind_context);
      rows.push_back({column.name, expr.ok() ? (*expr)->type.ToString() : Value(), column.sql});
    }
  }
  const Type text = Type::Text();
  return MakeResult({{"column_name", text}, {"column_type", text}, {"definition", text}}, rows);
}

static absl::StatusOr<Result> ShowTables(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) rows.push_back({table.name});
  std::ranges::sort(rows, {}, [](const auto& row) { return row[0].ToString(); });
  return MakeResult({{"name", Type::Text()}}, rows);
}

const bool kShowTables = RegisterStatement("SHOW TABLES", ShowTables);
const bool kAlterTable = RegisterStatement({"ALTER TABLE"}, [](const StatementParser& in) {
  TokenStream& tokens = in.tokens;
  const Name table = in.ParseTable();
  if (tokens.Accept("DROP")) {
    tokens.Accept("COLUMN");
    const bool if_exists = tokens.Accept("IF EXISTS");
    return Defer(DropColumn, table, tokens.ExpectName("the name of a column"), if_exists);
  }
  if (tokens.Accept("SET RETENTION")) {
    std::optional<double> seconds;
    std::optional<Expr> except;
    if (!tokens.Accept("FOREVER"))
      seconds = in.query.ParseSeconds("DAYS, HOURS, MINUTES or SECONDS");
    if (seconds && tokens.Accept("EXCEPT WHERE")) except = in.query.ParseExpr();
    return Defer(SetRetention, table, seconds, except);
  }
  if (!tokens.Accept("ADD")) tokens.FailExpecting("ADD, DROP or SET RETENTION");
  tokens.Accept("COLUMN");
  const bool if_not_exists = tokens.Accept("IF NOT EXISTS");
  const Name column = tokens.ExpectName("the name of a column");
  if (tokens.SeesName() && ParseType(tokens.Peek().text))
    return Defer(AddMetadata, table, column, in.ParseColumnType(), if_not_exists);
  tokens.Expect("AS");
  return Defer(AddColumn, table, column, in.query.ParseExpr(), if_not_exists);
});
const bool kShowRetention = RegisterStatement("SHOW RETENTION", ShowRetention);
const bool kDropTable = RegisterDrop("DROP TABLE", DropTable);
const bool kDescribe = RegisterStatement({"DESCRIBE"}, [](const StatementParser& in) {
  const bool of_videos = in.tokens.Accept("videos (");
  const Name table = in.ParseTable();
  if (of_videos) in.tokens.Expect(")");
  return Defer(DescribeTable, table, of_videos);
});

}  // namespace viva
