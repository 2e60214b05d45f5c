#include "callbacks.h"

#include <pybind11/stl.h>

#include "dlpack.h"

namespace viva::python {
namespace {

py::list ToArguments(const std::vector<Arguments>& rows, const std::vector<Parameter>& parameters) {
  py::list converted;
  for (const Arguments& row : rows) {
    py::list arguments;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const Image* image =
          parameters[i].on_device ? std::get_if<Image>(&row[i].variant()) : nullptr;
      arguments.append(image ? ToDlpack(*image) : ToPython(row[i]));
    }
    converted.append(arguments);
  }
  return converted;
}

// Takes a function's rows through its Python adapter, which has put any traceback into words.
absl::StatusOr<std::vector<Value>> CallPython(const py::object& adapter,
                                              const std::vector<Parameter>& parameters,
                                              const std::vector<Arguments>& rows) {
  const py::gil_scoped_acquire gil;
  try {
    std::vector<Value> values;
    for (const py::handle value : adapter(ToArguments(rows, parameters)))
      values.push_back(ToValue(value));
    return values;
  } catch (const py::error_already_set& error) {
    const std::string words = ToText(py::str(error.value()));
    const py::object wait = py::getattr(error.value(), "refused_for", py::none());
    return wait.is_none() ? absl::Status(kFunctionError, words)
                          : Refused(words, wait.cast<double>());
  }
}

// The keywords of viva._fetch.fetch_model that only a request to quantise has.
py::dict CalibrationArguments(const ModelRequest& request) {
  py::dict arguments;
  if (request.original.empty()) return arguments;
  py::list inputs;
  for (const auto& [shape, values] : request.inputs) {
    inputs.append(py::make_tuple(shape, py::bytes(reinterpret_cast<const char*>(values.data()),
                                                  values.size() * sizeof(float))));
  }
  arguments["original"] = ToPython(std::string_view(request.original.native()));
  arguments["inputs"] = inputs;
  return arguments;
}

}  // namespace

Shared Share(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

py::object EventsToPython(const Progress& progress) {
  if (progress.events.empty()) return py::none();
  py::list events;
  for (const auto& [window, is_provisional] : progress.events)
    events.append(py::make_tuple(ToPython(Value(window)), is_provisional));
  return py::make_tuple(events, progress.event_count, Result(*progress.footage));
}

std::exception_ptr& PendingException() {
  thread_local std::exception_ptr pending;
  return pending;
}

FunctionDefinition ToFunctionDefinition(const py::object& definition) {
  FunctionDefinition function{.version = ToText(definition.attr("version")),
                              .returns = definition.attr("returns").cast<Type>(),
                              .batch_size = definition.attr("batch_size").cast<int>(),
                              .cost = definition.attr("cost").cast<std::optional<double>>()};
  if (const py::object service = definition.attr("service"); !service.is_none()) {
    function.service = {service.attr("concurrency").cast<int>(),
                        service.attr("calls_per_second").cast<std::optional<double>>(),
                        service.attr("retries").cast<int>(),
                        service.attr("null_on_error").cast<bool>(),
                        service.attr("dollars").cast<double>()};
  }
  for (const py::handle given : definition.attr("parameters")) {
    Parameter& parameter = function.parameters.emplace_back(
        Parameter{ToText(given.attr("name")), given.attr("type").cast<std::optional<Type>>()});
    parameter.on_device = given.attr("on_device").cast<bool>();
    if (given.attr("optional").cast<bool>())
      parameter.default_value = ToValue(given.attr("default"));
  }
  function.call_batch = [adapter = Share(definition.attr("call")),
                         parameters = function.parameters](const std::vector<Arguments>& rows) {
    return CallPython(*adapter, parameters, rows);
  };
  return function;
}

std::function<absl::Status(const ModelRequest&)> ToModelFetcher(py::object fetch) {
  return [fetch = Share(std::move(fetch))](const ModelRequest& request) {
    absl::Status fetched;
    absl::Status called = CallBack([&] {
      const py::object reason = (*fetch)(request.hub_id, request.revision,
                                         ToPython(std::string_view(request.folder.native())),
                                         request.for_gpus, **CalibrationArguments(request));
      if (!reason.is_none()) fetched = {kFunctionError, ToText(reason)};
    });
    called.Update(fetched);
    return called;
  };
}

}  // namespace viva::python
