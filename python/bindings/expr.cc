#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

using Bounds = std::optional<std::pair<std::optional<double>, std::optional<double>>>;

Expr Over(const Expr& call, const py::object& by, const py::object& order_by, const Bounds& rows,
          const Bounds& range) {
  const auto keys = [](const py::object& given) {
    const bool is_one = py::isinstance<py::str>(given) || py::isinstance<Expr>(given);
    return ToItems(is_one ? py::iterable(py::make_tuple(given)) : py::iterable(given));
  };
  if (rows && range) Check({kQueryError, "a frame is given in rows or as a range, not both"});
  Partition partition{keys(by), keys(order_by), rows.has_value()};
  if (rows || range) std::tie(partition.from, partition.to) = rows ? *rows : *range;
  return call.Over(partition);
}

template <Expr (Expr::*kPlain)(const Expr&) const,
          Expr (Expr::*kEscaped)(const Expr&, const Expr&) const>
Expr Matches(const Expr& text, py::handle pattern, py::handle escape) {
  return escape.is_none() ? (text.*kPlain)(ToExpr(pattern))
                          : (text.*kEscaped)(ToExpr(pattern), ToExpr(escape));
}

Expr In(const Expr& value, const py::args& candidates) {
  // A viva.Relation, which wraps the engine's.
  const py::object relation =
      candidates.size() == 1 ? py::getattr(candidates[0], "_relation", py::none()) : py::none();
  return py::isinstance<Relation>(relation) ? value.In(relation.cast<const Relation&>().query())
                                            : value.In(ToExprs(candidates));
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

}  // namespace

Expr ToExpr(py::handle object) {
  return py::isinstance<Expr>(object) ? object.cast<Expr>() : Lit(ToValue(object));
}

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

void BindExpr(py::module_& module) {
  py::class_<Expr> expr(module, "Expr", "A SQL expression. Combine them with Python's operators.");
  BindOperators(expr);
  expr.def("isin", In)
      .def("between", [](const Expr& self, py::handle low,
                         py::handle high) { return self.Between(ToExpr(low), ToExpr(high)); })
      .def("like", Matches<&Expr::Like, &Expr::Like>, py::arg("pattern"),
           py::arg("escape") = py::none())
      .def("ilike", Matches<&Expr::ILike, &Expr::ILike>, py::arg("pattern"),
           py::arg("escape") = py::none())
      .def("cast", &Expr::Cast)
      .def("try_cast", &Expr::TryCast)
      .def("filter",
           [](const Expr& self, py::handle condition) { return self.Filter(ToExpr(condition)); })
      .def("over", Over, py::kw_only(), py::arg("partition_by") = py::tuple(),
           py::arg("order_by") = py::tuple(), py::arg("rows") = py::none(),
           py::arg("range") = py::none())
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
  module.def(
      "col", [](py::handle table, py::handle name) { return Col(ToText(table), ToText(name)); },
      "A column of one of the tables of a join.");
  module.def("lit", ToExpr, "A constant.");
  module.def(
      "case",
      [](const py::args& pairs, py::handle otherwise) {
        std::vector<std::pair<Expr, Expr>> branches;
        for (const auto& [condition, value] :
             pairs.cast<std::vector<std::pair<py::object, py::object>>>()) {
          branches.emplace_back(ToExpr(condition), ToExpr(value));
        }
        return Case(branches, ToExpr(otherwise));
      },
      py::arg("otherwise") = py::none(),
      "Of (condition, value) pairs, the value of the first that holds.");
  module.def(
      "lambda_",
      [](const std::string& parameter, py::handle body) { return Lambda(parameter, ToExpr(body)); },
      "For list_transform and list_filter. In the body, the element is col(parameter).");
  module.def(
      "struct",
      [](const py::kwargs& named) {
        std::vector<std::pair<std::string, Expr>> fields;
        for (const auto& [name, value] : named) fields.emplace_back(ToText(name), ToExpr(value));
        return Struct(fields);
      },
      "A struct with these fields.");
  module.def("star", Star, py::arg("table") = "", "The * of SELECT * and count(*), or table.*");
  module.def(
      "call",
      [](py::handle function, const py::args& args, const py::kwargs& named) {
        std::vector<Expr> all = ToExprs(args);
        for (const auto& [name, arg] : named) all.push_back(ToExpr(arg).Named(ToText(name)));
        return Call(ToText(function), std::move(all));
      },
      "A call of any function. A str argument is text; col() makes a column of it.");
}

}  // namespace viva::python
