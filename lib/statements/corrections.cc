#include "statements/statements.h"

#include "core/labels.h"
#include "engine/result_data.h"
#include "functions/coercion.h"
#include "functions/scalar/geometry.h"
#include "plan/planner.h"
#include "sql/location.h"

namespace viva {
namespace {

absl::StatusOr<ExprPtr> BindConstant(const Expr& given, const Table& table,
                                     const BindContext& bind_context) {
  ASSIGN_OR_RETURN(ExprPtr expr, BindOn(table, given, bind_context));
  if (expr->is_constant()) return expr;
  return At(QueryError("a correction takes constants"), NodeOf(given).position);
}

absl::Status ChooseDetections(const ExprPtr& of, Correction& correction) {
  if (of->constant.IsNull(0))
    return QueryError("a correction is FOR a label or a box, not for NULL");
  if (of->type == Type::Text()) {
    correction.of_label = of->constant.Text(0);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const ExprPtr box, BoxOf(of, "FOR"));
  ASSIGN_OR_RETURN(correction.of_box, BoxIn(box->constant, 0));
  return absl::OkStatus();
}

// Binds all of a correction except the video and the times that it applies to.
absl::StatusOr<Correction> BindCorrection(const Name& name, const Expr& given,
                                          const std::optional<Expr>& given_of, const Table& table,
                                          const BindContext& bind_context) {
  const VirtualColumn* column = FindNamed(table.columns, name.text);
  if (!column)
    return At(UnknownNameAmong("virtual column", name.text, table.columns), name.position);
  ASSIGN_OR_RETURN(const ExprPtr computed, BindOn(table, Col(column->name), bind_context));
  const Type& type = computed->type;
  if (!IsDetections(type) && !IsScalar(type.kind() == Type::Kind::kList ? type.element() : type))
    return QueryError("a correction is of a scalar, a list of scalars or DETECTIONS, but ",
                      column->name, " is ", type.ToString());

  ASSIGN_OR_RETURN(ExprPtr value, BindConstant(given, table, bind_context));
  Correction correction{
      .column = column->name,
      .relabels = IsDetections(type) && (value->type == Type::Text() || value->type == Type())};
  if (!correction.relabels) {
    const absl::StatusOr<ExprPtr> fitted =
        Coerce(value, IsDetections(type) ? Type::Detections() : type, bind_context.zone);
    RETURN_IF_ERROR(
        At(Prefixed(fitted.status(), "column ", column->name, ": "), NodeOf(given).position));
    value = *fitted;
  }
  correction.value = value->value();
  if (!given_of) return correction;
  if (!correction.relabels)
    return QueryError("FOR chooses among DETECTIONS, whose new value is then a label or NULL");
  ASSIGN_OR_RETURN(const ExprPtr of, BindConstant(*given_of, table, bind_context));
  RETURN_IF_ERROR(ChooseDetections(of, correction));
  if (correction.of_label) {
    const ExprPtr label = WithLabels(InputExpr(0, {"label", Type::Text()}), LabelsOf(*computed));
    ExprList test = {label, of};
    RespellConstants(test);
    RETURN_IF_ERROR(At(CheckLabels(test), NodeOf(*given_of).position));
    correction.of_label = test[1]->constant.Text(0);
  }
  return correction;
}

void ListCorrection(const Table& table, const Correction& correction, const Video& video,
                    absl::TimeZone zone, std::vector<std::vector<Value>>& rows) {
  Value of = correction.of_label ? *correction.of_label : Value();
  if (const std::optional<Box>& box = correction.of_box)
    of = Value(Value::List{box->x1, box->y1, box->x2, box->y2}).ToString();
  const Value value = correction.value.is_null() ? Value() : correction.value.ToString(zone);
  for (const auto& [start, end] : correction.times)
    rows.push_back({correction.id, table.name, correction.column, Window{video.source, start, end},
                    value, of});
}

std::vector<Field> CorrectionColumns() {
  return {{"id", Type::BigInt()},        {"table_name", Type::Text()},
          {"column_name", Type::Text()}, {"time_window", Type::Window()},
          {"value", Type::Text()},       {"of", Type::Text()}};
}

}  // namespace

absl::StatusOr<Result> Correct(Session& session, const Query& corrected, const Name& column,
                               const Expr& value, const std::optional<Expr>& of) {
  const QueryNode& rows = NodeOf(corrected);
  if (!rows.IsOneTable())
    return QueryError("to correct rows, name one table, and at most a condition on it");
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  const Name name{rows.from[0].table, rows.from[0].position};
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, name));
  ASSIGN_OR_RETURN(Correction correction,
                   BindCorrection(column, value, of, *table, session.BindContextFor(*catalog)));
  std::map<const Video*, TimeIntervals> found;
  ASSIGN_OR_RETURN(QueryReport report, FindIntervals(session, catalog, *table, rows, found));
  if (found.empty())
    return QueryError("no row of ", table->name, " is there, so nothing is corrected");

  std::vector<std::vector<Value>> made;
  RETURN_IF_ERROR(session.ChangeCatalog("correct", [&](const Catalog& newest, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const Table* now, FindVideoTable(newest, name));
    for (const auto& [video, times] : found) {
      correction.id = 0;
      correction.segment = video->segment.id;
      correction.times = times;
      correction.id = edit.Put(ToEntry(correction, now->id));
      ListCorrection(*now, correction, *video, session.zone(), made);
    }
    return absl::OkStatus();
  }));
  return MakeResult(CorrectionColumns(), made, std::move(report));
}

absl::Status DropCorrection(Session& session, std::int64_t id) {
  return session.ChangeCatalog("drop correction", [&](const Catalog& catalog, CatalogEdit& edit) {
    for (const Table& table : catalog.tables) {
      if (std::ranges::count(table.corrections, id, &Correction::id) == 0) continue;
      edit.Remove(id);
      return absl::OkStatus();
    }
    return QueryError("there is no correction ", id, "; SHOW CORRECTIONS lists them");
  });
}

static absl::StatusOr<Result> ShowCorrections(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    absl::flat_hash_map<std::int64_t, const Video*> videos;
    for (const Video& video : table.videos) videos.emplace(video.segment.id, &video);
    for (const Correction& correction : table.corrections) {
      if (videos.contains(correction.segment))
        ListCorrection(table, correction, *videos.at(correction.segment), session.zone(), rows);
    }
  }
  return MakeResult(CorrectionColumns(), rows);
}

const bool kCorrect = RegisterStatement({"CORRECT"}, [](const StatementParser& in) {
  SourceNode table = in.query.ParseSource();
  in.tokens.Expect("SET");
  const Name column = in.tokens.ExpectName("the name of a column");
  in.tokens.Expect("=");
  const Expr value = in.query.ParseExpr();
  const auto of = in.tokens.Accept("FOR") ? std::optional(in.query.ParseExpr()) : std::nullopt;
  return Defer(Correct, in.ParseWhere(std::move(table)), column, value, of);
});
const bool kDropCorrection = RegisterStatement({"DROP CORRECTION"}, [](const StatementParser& in) {
  return Defer(DropCorrection, in.query.ParseCount("DROP CORRECTION").value_or(0));
});
const bool kShowCorrections = RegisterStatement("SHOW CORRECTIONS", ShowCorrections);

}  // namespace viva
