#pragma once

#include <exception>
#include <memory>
#include <stop_token>
#include <utility>

#include "convert.h"

// The engine's calls into Python, and Python's long calls into the engine.

namespace viva::python {

// A Python object that any thread may hold and let go, with or without the GIL.
using Shared = std::shared_ptr<const py::object>;
Shared Share(py::object object);

// What a callback on this thread raised, such as KeyboardInterrupt. RunEngine raises it again.
std::exception_ptr& PendingException();

// Runs `body` with the GIL, for a callback on the calling thread.
absl::Status CallBack(const auto& body) {
  const py::gil_scoped_acquire gil;
  try {
    if (!PendingException()) body();
  } catch (...) {
    PendingException() = std::current_exception();
  }
  return PendingException() ? absl::CancelledError() : absl::OkStatus();
}

// None, or the events as pairs of a window and whether it is provisional, their number, and
// Progress::footage.
py::object EventsToPython(const Progress& progress);

// Runs `work(options)` without the GIL, and raises its error. Meanwhile `progress(done, total,
// estimates, events)` is called, unless it is None, and Ctrl-C stops the work.
auto RunEngine(const py::object& progress, const auto& work) {
  std::stop_source stop;
  const auto on_progress = [&](const Progress& state) {
    const absl::Status status = CallBack([&] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      py::list estimates;
      for (const auto& [name, value, low, high] : state.estimates)
        estimates.append(py::make_tuple(ToPython(std::string_view(name)), value, low, high));
      if (!progress.is_none()) progress(state.done, state.total, estimates, EventsToPython(state));
    });
    if (!status.ok()) stop.request_stop();
  };
  auto outcome = [&] {
    const py::gil_scoped_release released;
    return work(RunOptions{stop.get_token(), on_progress});
  }();
  if (PendingException()) std::rethrow_exception(std::exchange(PendingException(), nullptr));
  return Check(std::move(outcome));
}

// Converts a viva._functions.Definition.
FunctionDefinition ToFunctionDefinition(const py::object& definition);

// Wraps Python's `fetch(hub_id, revision, folder)`, which returns why it failed, or None.
std::function<absl::Status(const ModelRequest&)> ToModelFetcher(py::object fetch);

}  // namespace viva::python
