#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

py::capsule ToArrowCapsule(const Result& result) {
  auto* stream = new ArrowArrayStream;
  result.ToArrow(stream);
  return {stream, "arrow_array_stream", [](void* pointer) {
            auto* unused = static_cast<ArrowArrayStream*>(pointer);
            if (unused->release) unused->release(unused);
            delete unused;
          }};
}

py::list RowsOf(const Result& result, std::size_t begin, std::size_t end) {
  py::list rows;
  for (std::size_t row = begin; row < std::min(end, result.size()); ++row) {
    py::tuple values(result.columns().size());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = ToPython(result.Get(row, i), result.time_zone());
    rows.append(values);
  }
  return rows;
}

py::list ColumnOf(const Result& result, std::size_t column) {
  py::list values;
  for (std::size_t row = 0; row < result.size(); ++row)
    values.append(ToPython(result.Get(row, column), result.time_zone()));
  return values;
}

// Gives the arrays, and the warnings.
py::tuple Decode(const Result& result, const std::vector<FrameRef>& frames,
                 const py::object& progress) {
  py::list arrays;
  std::vector<std::string> warnings;
  for (const auto& image : RunEngine(progress, [&](const RunOptions& options) {
         return Footage(result).Decode(frames, warnings, options);
       })) {
    arrays.append(ToPython(image ? Value(*image) : Value()));
  }
  return py::make_tuple(arrays, ToPython(Value::List(warnings.begin(), warnings.end())));
}

py::list Listen(const Result& result, const std::vector<AudioRef>& stretches,
                const py::object& progress) {
  py::list arrays;
  for (Audio& audio : RunEngine(progress, [&](const RunOptions& options) {
         return result.Listen(stretches, options);
       })) {
    arrays.append(ToPython(Value(std::move(audio))));
  }
  return arrays;
}

// None, or each column's role and whether groups may be left out.
py::object GroupingOf(const Result& result) {
  constexpr std::array kRoles = {"value", "key", "time"};
  const std::optional<Grouping> grouping = result.grouping();
  if (!grouping) return py::none();
  py::list roles;
  for (const Grouping::Role role : grouping->roles) roles.append(kRoles[static_cast<int>(role)]);
  return py::make_tuple(roles, grouping->omits_groups);
}

}  // namespace

void BindResult(py::module_& module) {
  py::class_<FrameRef>(module, "FrameRef")
      .def_readonly("frame_number", &FrameRef::frame_number)
      .def_readonly("edits", &FrameRef::edits)
      .def("__repr__", [](const FrameRef& frame) { return Value(frame).ToString(); });
  py::class_<AudioRef>(module, "AudioRef").def("__repr__", [](AudioRef stretch) {
    return Value(stretch).ToString();
  });
  py::class_<Result>(module, "Result")
      .def("__len__", &Result::size)
      .def("columns",
           [](const Result& self) {
             py::list columns;
             for (const Field& column : self.columns()) {
               columns.append(
                   py::make_tuple(ToPython(std::string_view(column.name)), column.type.ToString()));
             }
             return columns;
           })
      .def("rows", RowsOf)
      .def("column", ColumnOf)
      .def("decode", Decode)
      .def("listen", Listen)
      .def("receipt",
           [](const Result& self, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return self.Receipt(options); });
           })
      .def("arrow_stream", ToArrowCapsule)
      .def("stats", [](const Result& self) { return ToTuple(self.stats()); })
      .def("grouping", GroupingOf)
      .def("guarantee",
           [](const Result& self) {
             const Guarantee& guarantee = self.guarantee();
             return py::make_tuple(guarantee.kind, guarantee.hints, guarantee.sentence);
           })
      .def("warnings", [](const Result& self) {
        return ToPython(Value::List(self.warnings().begin(), self.warnings().end()));
      });
}

}  // namespace viva::python
