#include "database/correction_catalog.h"

#include "core/labels.h"
#include "database/result_data.h"
#include "functions/coercion.h"
#include "functions/geometry.h"
#include "plan/planner.h"
#include "sql/location.h"

namespace viva {
namespace {

absl::StatusOr<TermPtr> BindConstant(const Expr& given, const Table& table,
                                     const Vocabulary& vocabulary) {
  ASSIGN_OR_RETURN(TermPtr term, BindOn(table, given, vocabulary));
  if (term->is_constant()) return term;
  return At(QueryError("a correction takes constants"), NodeOf(given).position);
}

absl::Status ChooseDetections(const TermPtr& of, Correction& correction) {
  if (of->constant.IsNull(0))
    return QueryError("a correction is FOR a label or a box, not for NULL");
  if (of->type == Type::Text()) {
    correction.of_label = of->constant.Text(0);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const TermPtr box, BoxOf(of, "FOR"));
  ASSIGN_OR_RETURN(correction.of_box, BoxIn(box->constant, 0));
  return absl::OkStatus();
}

// All but where it holds.
absl::StatusOr<Correction> BindCorrection(const statement::Correct& correct, const Table& table,
                                          const Vocabulary& vocabulary) {
  const VirtualColumn* column = FindNamed(table.columns, correct.column.text);
  if (!column)
    return At(UnknownNameAmong("virtual column", correct.column.text, table.columns),
              correct.column.position);
  ASSIGN_OR_RETURN(const TermPtr computed, BindOn(table, Col(column->name), vocabulary));
  const Type& type = computed->type;
  if (!IsDetections(type) && !IsScalar(type.kind() == Type::Kind::kList ? type.element() : type))
    return QueryError("a correction is of a scalar, a list of scalars or DETECTIONS, but ",
                      column->name, " is ", type.ToString());

  ASSIGN_OR_RETURN(TermPtr value, BindConstant(correct.value, table, vocabulary));
  Correction correction{
      .column = column->name,
      .relabels = IsDetections(type) && (value->type == Type::Text() || value->type == Type())};
  if (!correction.relabels) {
    const absl::StatusOr<TermPtr> fitted =
        Coerce(value, IsDetections(type) ? Type::Detections() : type, vocabulary.zone);
    RETURN_IF_ERROR(At(Prefixed(fitted.status(), "column ", column->name, ": "),
                       NodeOf(correct.value).position));
    value = *fitted;
  }
  correction.value = value->value();
  if (!correct.of) return correction;
  if (!correction.relabels)
    return QueryError("FOR chooses among DETECTIONS, whose new value is then a label or NULL");
  ASSIGN_OR_RETURN(const TermPtr of, BindConstant(*correct.of, table, vocabulary));
  RETURN_IF_ERROR(ChooseDetections(of, correction));
  if (correction.of_label) {
    const TermPtr label = WithLabels(InputTerm(0, {"label", Type::Text()}), LabelsOf(*computed));
    RETURN_IF_ERROR(At(CheckLabels({label, of}), NodeOf(*correct.of).position));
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

absl::StatusOr<Result> Correct(Session& session, const statement::Correct& correct) {
  const QueryNode& rows = NodeOf(correct.rows);
  if (!rows.IsOneTable())
    return QueryError("to correct rows, name one table, and at most a condition on it");
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  const Name name{rows.from[0].table, rows.from[0].position};
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, name));
  ASSIGN_OR_RETURN(
      Correction correction,
      BindCorrection(correct, *table,
                     session.VocabularyFor(*catalog, FunctionCatalog::Use::kCheckTypes)));
  std::map<const Video*, Stretches> found;
  ASSIGN_OR_RETURN(QueryReport report, FindStretches(session, catalog, *table, rows, found));
  if (found.empty())
    return QueryError("no row of ", table->name, " is there, so nothing is corrected");

  std::vector<std::vector<Value>> made;
  RETURN_IF_ERROR(session.store->catalog.Change(
      "correct", [&](const Catalog& newest, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* now, FindVideoTable(newest, name));
        for (const auto& [video, times] : found) {
          correction.id = 0;
          correction.segment = video->segment.id;
          correction.times = times;
          correction.id = edit.Put(ToEntry(correction, now->id));
          ListCorrection(*now, correction, *video, session.zone, made);
        }
        return absl::OkStatus();
      }));
  return MakeResult(CorrectionColumns(), made, std::move(report));
}

absl::Status DropCorrection(Session& session, const statement::DropCorrection& drop) {
  return session.store->catalog.Change(
      "drop correction", [&](const Catalog& catalog, CatalogEdit& edit) {
        for (const Table& table : catalog.tables) {
          if (std::ranges::count(table.corrections, drop.id, &Correction::id) == 0) continue;
          edit.Remove(drop.id);
          return absl::OkStatus();
        }
        return QueryError("there is no correction ", drop.id, "; SHOW CORRECTIONS lists them");
      });
}

absl::StatusOr<Result> ShowCorrections(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    absl::flat_hash_map<std::int64_t, const Video*> videos;
    for (const Video& video : table.videos) videos.emplace(video.segment.id, &video);
    for (const Correction& correction : table.corrections) {
      if (videos.contains(correction.segment))
        ListCorrection(table, correction, *videos.at(correction.segment), session.zone, rows);
    }
  }
  return MakeResult(CorrectionColumns(), rows);
}

}  // namespace viva
