#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

py::object NextUpdate(const Subscription& self, std::optional<double> timeout) {
  const std::optional<Update> update =
      RunEngine(py::none(), [&](const RunOptions& options) { return self.Next(timeout, options); });
  if (!update) return py::none();
  const auto time = [&](const std::optional<absl::Time>& given) {
    return ToPython(given ? Value(*given) : Value(), update->rows.time_zone());
  };
  return py::make_tuple(update->rows, time(update->start), time(update->end), update->is_shed,
                        update->lag);
}

}  // namespace

void BindStream(py::module_& module) {
  py::class_<Stream>(module, "Stream", py::release_gil_before_calling_cpp_dtor())
      .def("state",
           [](const Stream& self) {
             const Stream::State state = self.state();
             return py::make_tuple(state.is_running, state.is_connected, state.frames,
                                   ToPython(std::string_view(state.problem)));
           })
      .def("wait",
           [](const Stream& self) {
             RunEngine(py::none(), [&](const RunOptions& options) { return self.Wait(options); });
           })
      .def("stop", &Stream::Stop, py::call_guard<py::gil_scoped_release>());
  py::class_<Subscription>(module, "Subscription", py::release_gil_before_calling_cpp_dtor())
      .def("next", NextUpdate)
      .def("acknowledge",
           [](const Subscription& self) {
             RunEngine(py::none(), [&](const RunOptions&) { return self.Acknowledge(); });
           })
      .def("is_over", &Subscription::is_over)
      .def("lag",
           [](const Subscription& self) {
             return RunEngine(py::none(), [&](const RunOptions&) { return self.lag(); });
           })
      .def("stats", [](const Subscription& self) { return ToTuple(self.stats()); })
      .def("close", [](const Subscription& self, bool is_dealt_with) {
        RunEngine(py::none(), [&](const RunOptions&) { return self.Close(is_dealt_with); });
      });
}

}  // namespace viva::python
