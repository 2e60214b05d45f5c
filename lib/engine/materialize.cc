#include "engine/materialize.h"

#include "core/images.h"
#include "core/status.h"
#include "engine/preparer.h"
#include "engine/queries.h"
#include "engine/result_data.h"
#include "plan/binder.h"
#include "plan/planner.h"
#include "sql/parser.h"
#include "sql/printer.h"
#include "video/stored_images.h"

namespace viva {
namespace {

constexpr std::string_view kMaterialized = "MATERIALIZED COLUMN";

// The cache says where frames were stored, so it must forget those whose file is gone.
absl::Status ForgetLostImages(const Table& table, Store& store) {
  RETURN_IF_ERROR(store.results.Commit());
  for (const std::string& edits : store.results.VersionsOf(kStoredImage)) {
    std::vector<std::int64_t> lost;
    for (const Video& video : table.videos) {
      if (!store.side_files->SizeOf(StoredImageFile(edits, video.segment)))
        lost.push_back(video.segment.id);
    }
    RETURN_IF_ERROR(store.results.DropSegments({std::string(kStoredImage), edits}, lost));
  }
  return absl::OkStatus();
}

}  // namespace

void AddMaterialized(const Catalog& catalog, const std::shared_ptr<SideFiles>& files,
                     Registry& registry) {
  registry[std::string(kMaterialized)] = [&catalog,
                                          files](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    if (site.args.size() != 1) return QueryError("it takes one column");
    const ExprPtr& column = site.args[0];
    if (column->has_aggregate || column->has_over_or_unnest) {
      return QueryError(
          "what is materialised is made from its own row, so it cannot hold an "
          "aggregate, time_window, OVER or unnest");
    }
    if (!IsImage(column->type)) return column;
    const ExprPtr edits = EditsOf(column);
    if (!edits->is_constant() || edits->constant.Text(0).empty()) {
      return QueryError(
          "an image is stored only if it is a crop or a resize of the frame, or the "
          "like, and by constants. For its vector, materialise embedding(image)");
    }
    return StoreImage(FrameOf(column), edits->value().ToString(), catalog, files);
  };
}

absl::StatusOr<Result> Materialize(Session& session, const Query& source,
                                   const std::vector<Expr>& columns) {
  QueryNode query = NodeOf(source);
  if (!query.IsOneTable())
    return QueryError(
        "MATERIALIZE is on one table, with no more than WHERE, USING HINT and a budget");
  if (columns.empty()) return QueryError("MATERIALIZE needs a column");
  const Accuracy& accuracy = query.settings.accuracy;
  if (accuracy.error || accuracy.relative_error || accuracy.recall || accuracy.precision)
    return QueryError("MATERIALIZE takes a budget, but no ERROR, RECALL or PRECISION");
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table,
                   FindTable(*catalog, {query.from[0].table, query.from[0].position}));
  RETURN_IF_ERROR(ForgetLostImages(*table, session.store()));

  for (const Expr& column : columns) {
    query.select.push_back(MakeExpr({.kind = ExprNode::Kind::kCall,
                                     .name = std::string(kMaterialized),
                                     .args = {column},
                                     .position = NodeOf(column).position}));
  }
  std::int64_t rows = 0;
  const auto count = [&](const Batch& batch) {
    rows += static_cast<std::int64_t>(batch.size);
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(QueryReport report, RunQuery(session, catalog, MakeQuery(std::move(query)),
                                                count, {}, HintUse::kNamedAndGeneral));
  return CountResult(rows, std::move(report));
}

absl::StatusOr<std::string> DefinitionOf(const Item& item, const Table& table) {
  const ExprNode& node = NodeOf(item.expr);
  if (node.kind == ExprNode::Kind::kColumn && !FindNamed(table.columns, node.name))
    return node.name;
  return ToSql(item.expr);
}

absl::StatusOr<std::vector<std::string>> DefineIngestColumns(const std::vector<Item>& columns,
                                                             const Table& table,
                                                             const BindContext& bind_context) {
  std::vector<std::string> definitions;
  for (const Item& item : columns) {
    ASSIGN_OR_RETURN(std::string sql, DefinitionOf(item, table));
    const absl::StatusOr<ExprPtr> column = BindDefinition(table, sql, bind_context);
    const absl::StatusOr<ExprPtr> stored =
        column.ok() ? bind_context.Apply({std::string(kMaterialized), {*column}}) : column;
    RETURN_IF_ERROR(Prefixed(stored.status(), "cannot materialise ", sql, ": "));
    definitions.push_back(std::move(sql));
  }
  return definitions;
}

absl::StatusOr<Result> MaterializeIngested(Session& session, const Name& name,
                                           const std::vector<std::string>& sources) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, name));
  std::vector<Expr> columns;
  for (const std::string& sql : table->ingest_columns.sql) {
    ASSIGN_OR_RETURN(const Expr column, ParseExpression(sql));
    columns.push_back(column);
  }
  for (const IndexEntry& index : table->indexes) {
    ASSIGN_OR_RETURN(const Expr column, ParseExpression(index.sql));
    columns.push_back(Call("VECTOR OF", {column}));
  }
  if (columns.empty()) return MakeResult({}, {});
  const Query named =
      MakeQuery({.from = {{.kind = SourceNode::Kind::kUnnest,
                           .rows = {{Lit(Value::List(sources.begin(), sources.end()))}}}}});
  ASSIGN_OR_RETURN(
      Result done,
      Materialize(session, Query::Table(table->name).Where(Col("video").In(named)), columns));
  RETURN_IF_ERROR(UpdateIndexes(session, name));
  return done;
}

absl::Status UpdateIndexes(Session& session, const Name& name) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, name));
  QueryContext context = session.ContextFor(catalog);
  Preparer binder(session, context);
  for (const IndexEntry& index : table->indexes) {
    ASSIGN_OR_RETURN(const ExprPtr vector, binder.Prepared([&] {
      return BindIndex(index, *table, binder.ContextFor(BindMode::kRun));
    }));
    RETURN_IF_ERROR(session.indexes().For(index, vector)->Read(*table, vector, context).status());
  }
  for (const std::string& warning : context.metrics->warnings())
    session.Log(LogLevel::kAdvice, warning);
  return absl::OkStatus();
}

}  // namespace viva
