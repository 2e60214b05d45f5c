#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

// The arguments `ground` and `metres`.
using GroundPairs = std::optional<std::array<std::vector<std::pair<double, double>>, 2>>;

std::optional<Ground> ToGround(const GroundPairs& pairs) {
  return pairs ? std::optional(Ground{(*pairs)[0], (*pairs)[1]}) : std::nullopt;
}

}  // namespace

void BindRelation(py::module_& module) {
  py::enum_<JoinKind>(module, "JoinKind")
      .value("inner", JoinKind::kInner)
      .value("left", JoinKind::kLeft)
      .value("semi", JoinKind::kSemi)
      .value("anti", JoinKind::kAnti)
      .value("asof", JoinKind::kAsOf)
      .value("asof_left", JoinKind::kAsOfLeft);
  using Number = std::optional<double>;
  using Count = std::optional<std::int64_t>;
  py::class_<Accuracy>(module, "Accuracy")
      .def(py::init<Number, Number, Number, Number, Number, bool, Count, Number, Number, Count,
                    Number>());

  py::class_<Relation>(module, "Relation", py::release_gil_before_calling_cpp_dtor())
      .def("where",
           [](const Relation& self, py::handle condition) { return self.Where(ToExpr(condition)); })
      .def("having", [](const Relation& self,
                        py::handle condition) { return self.Having(ToExpr(condition)); })
      .def("select", [](const Relation& self,
                        const py::iterable& items) { return self.Select(ToItems(items)); })
      .def("group_by", [](const Relation& self,
                          const py::iterable& keys) { return self.GroupBy(ToItems(keys)); })
      .def("order_by", [](const Relation& self,
                          const py::iterable& keys) { return self.OrderBy(ToItems(keys)); })
      .def("distinct", &Relation::Distinct)
      .def("limit", &Relation::Limit)
      .def("nearest",
           [](const Relation& self, const Expr& example, std::int64_t count, const Expr& of,
              bool exact) { return self.Nearest(example, count, {of, exact}); })
      .def("materialize",
           [](const Relation& self, const py::iterable& columns, const py::object& progress) {
             const std::vector<Item> items = ToItems(columns);
             return RunEngine(progress, [&](const RunOptions& options) {
               return self.Materialize(items, options);
             });
           })
      .def("prefetch",
           [](const Relation& self, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return self.Prefetch(options); });
           })
      .def("at_version", &Relation::AtVersion)
      .def("at_time", &Relation::AtTime)
      .def("last",
           [](const Relation& self, Number seconds, Number slide, Count rows,
              std::vector<std::string> partition_by) {
             return self.Last({seconds, slide, rows, std::move(partition_by)});
           })
      .def("sample", &Relation::Sample)
      .def("clone",
           [](const Relation& self, const std::string& name) {
             RunEngine(py::none(), [&](const RunOptions&) { return self.Clone(name); });
           })
      .def("subscribe",
           [](const Relation& self, const std::string& name, bool from_start, Number max_delay) {
             return RunEngine(py::none(), [&](const RunOptions&) {
               return self.Subscribe({name, from_start, max_delay});
             });
           })
      .def("subquery", &Relation::Subquery)
      .def("union_all", &Relation::UnionAll)
      .def("alias", &Relation::As)
      .def("join", &Relation::Join)
      .def("join_using", &Relation::JoinUsing)
      .def("unnest", &Relation::Unnest)
      .def("tracks",
           [](const Relation& self, const Expr& detections, const std::string& anchor,
              const GroundPairs& ground) {
             return self.Tracks(detections, {anchor, ToGround(ground)});
           })
      .def("crossings",
           [](const Relation& self, const Expr& detections, const Expr& line,
              const std::string& anchor, double margin, const GroundPairs& ground) {
             return self.Crossings(detections, line, {anchor, margin, ToGround(ground)});
           })
      .def("visits", [](const Relation& self, const Expr& detections, const Expr& zone,
                        const std::string& anchor,
                        double margin) { return self.Visits(detections, zone, {anchor, margin}); })
      .def("people",
           [](const Relation& self, std::optional<double> min_score,
              std::optional<double> min_similarity) {
             return self.People({min_score, min_similarity});
           })
      .def("audit",
           [](const Relation& self, std::int64_t frames, const py::object& progress) {
             return RunEngine(
                 progress, [&](const RunOptions& options) { return self.Audit(frames, options); });
           })
      .def("shots", &Relation::Shots)
      .def("correct",
           [](const Relation& self, const std::string& column, const Expr& value,
              const std::optional<Expr>& of, const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return self.Correct(column, value, of, options);
             });
           })
      .def("purge",
           [](const Relation& self, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return self.Purge(options); });
           })
      .def("exists", [](const Relation& self) { return Exists(self.query()); })
      .def("scalar", [](const Relation& self) { return Scalar(self.query()); })
      .def("create_table",
           [](const Relation& self, const std::string& name, bool replace,
              const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return self.CreateTable(name, replace, options);
             });
           })
      .def("insert_into",
           [](const Relation& self, const std::string& table,
              const std::vector<std::string>& columns, const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return self.InsertInto(table, columns, options);
             });
           })
      .def("delete",
           [](const Relation& self, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return self.Delete(options); });
           })
      .def("update",
           [](const Relation& self, const std::vector<std::pair<std::string, Expr>>& values,
              const py::object& progress) {
             return RunEngine(
                 progress, [&](const RunOptions& options) { return self.Update(values, options); });
           })
      .def("run",
           [](const Relation& self, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return self.Run(options); });
           })
      .def("explain",
           [](const Relation& self, bool analyze, std::optional<std::int64_t> sample,
              const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               if (sample) return self.ExplainSample(*sample, options);
               return analyze ? self.ExplainAnalyze(options) : self.Explain(options);
             });
           })
      .def(
          "explore",
          [](const Relation& self, std::optional<std::int64_t> sample, const py::object& progress) {
            return RunEngine(
                progress, [&](const RunOptions& options) { return self.Explore(sample, options); });
          })
      .def("using_hint", &Relation::UsingHint)
      .def("using_no_hints", &Relation::UsingNoHints)
      .def("with_", &Relation::With)
      .def("functions",
           [](const Relation& self) {
             return RunEngine(py::none(), [&](const RunOptions&) { return self.Functions(); });
           })
      .def("to_sql",
           [](const Relation& self) { return ToPython(std::string_view(Check(self.ToSql()))); });
}

}  // namespace viva::python
