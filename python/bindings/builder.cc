#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

std::vector<Expr> ToExprs(const py::iterable& objects) {
  std::vector<Expr> exprs;
  for (const py::handle object : objects) exprs.push_back(ToExpr(object));
  return exprs;
}

std::vector<Item> ToItems(const py::iterable& objects) {
  std::vector<Item> items;
  for (const py::handle object : objects) {
    items.push_back(py::isinstance<py::str>(object) ? Item(ToText(object)) : Item(ToExpr(object)));
  }
  return items;
}

void BindOperators(py::class_<Expr>& expr) {
  const auto define = [&](const std::string& name, Expr (*apply)(const Expr&, const Expr&),
                          bool reflected) {
    expr.def(("__" + name + "__").c_str(),
             [apply](const Expr& a, py::handle b) { return apply(a, ToExpr(b)); });
    if (!reflected) return;  // Python mirrors comparisons by itself.
    expr.def(("__r" + name + "__").c_str(),
             [apply](const Expr& b, py::handle a) { return apply(ToExpr(a), b); });
  };
  using Arg = const Expr&;
  define("eq", [](Arg a, Arg b) { return a == b; }, false);
  define("ne", [](Arg a, Arg b) { return a != b; }, false);
  define("lt", [](Arg a, Arg b) { return a < b; }, false);
  define("le", [](Arg a, Arg b) { return a <= b; }, false);
  define("gt", [](Arg a, Arg b) { return a > b; }, false);
  define("ge", [](Arg a, Arg b) { return a >= b; }, false);
  define("add", [](Arg a, Arg b) { return a + b; }, true);
  define("sub", [](Arg a, Arg b) { return a - b; }, true);
  define("mul", [](Arg a, Arg b) { return a * b; }, true);
  define("truediv", [](Arg a, Arg b) { return a / b; }, true);
  define("floordiv", [](Arg a, Arg b) { return a.IntegerDivide(b); }, true);
  define("mod", [](Arg a, Arg b) { return a % b; }, true);
  define("and", [](Arg a, Arg b) { return a && b; }, true);
  define("or", [](Arg a, Arg b) { return a || b; }, true);
  expr.def("__invert__", [](Arg a) { return !a; }).def("__neg__", [](Arg a) { return -a; });
  expr.def("__bool__", [](Arg) {
    Check({kQueryError,
           "an expression has no truth of its own: write &, | and ~ for and, or and not, "
           "with each comparison in parentheses"});
  });
  expr.attr("__array_ufunc__") = py::none();  // So that a NumPy number on the left leaves it to us.
}

void BindExpr(py::module_& module) {
  py::class_<Expr> expr(module, "Expr", "A SQL expression. Combine them with Python's operators.");
  BindOperators(expr);
  expr.def("isin", [](const Expr& self,
                      const py::args& candidates) { return self.In(ToExprs(candidates)); })
      .def("between", [](const Expr& self, py::handle low,
                         py::handle high) { return self.Between(ToExpr(low), ToExpr(high)); })
      .def(
          "like",
          [](const Expr& self, py::handle pattern, py::handle escape) {
            return escape.is_none() ? self.Like(ToExpr(pattern))
                                    : self.Like(ToExpr(pattern), ToExpr(escape));
          },
          py::arg("pattern"), py::arg("escape") = py::none())
      .def("is_null", &Expr::IsNull)
      .def("is_not_null", &Expr::IsNotNull)
      .def("is_distinct_from",
           [](const Expr& self, py::handle other) { return self.IsDistinctFrom(ToExpr(other)); })
      .def("concat", [](const Expr& self, py::handle other) { return self.Concat(ToExpr(other)); })
      .def("field", &Expr::Field)
      .def("at", [](const Expr& self, py::handle index) { return self.At(ToExpr(index)); })
      .def("distinct", &Expr::Distinct)
      .def("alias", &Expr::As)
      .def("desc", &Expr::Desc)
      .def("nulls_first", &Expr::NullsFirst);

  module.def("col", [](py::handle name) { return Col(ToText(name)); }, "A column, by name.");
  module.def("lit", ToExpr, "A constant.");
  module.def("star", Star, "The * of SELECT * and count(*).");
  module.def(
      "call",
      [](py::handle function, const py::args& args, const py::kwargs& named) {
        std::vector<Expr> all = ToExprs(args);
        for (const auto& [name, arg] : named) all.push_back(ToExpr(arg).Named(ToText(name)));
        return Call(ToText(function), std::move(all));
      },
      "A call of any function. A str argument is text; col() makes a column of it.");
}

}  // namespace

Expr ToExpr(py::handle object) {
  return py::isinstance<Expr>(object) ? object.cast<Expr>() : Lit(ToValue(object));
}

void BindBuilder(py::module_& module) {
  BindExpr(module);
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
      .def("subquery", &Relation::Subquery)
      .def("run",
           [](const Relation& self, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return self.Run(options); });
           })
      .def("explain",
           [](const Relation& self) {
             return RunEngine(py::none(), [&](const RunOptions&) { return self.Explain(); });
           })
      .def("to_sql",
           [](const Relation& self) { return ToPython(std::string_view(Check(self.ToSql()))); });
}

}  // namespace viva::python
