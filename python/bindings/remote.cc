#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

// Runs `body(is_stopped)` with the GIL, on any thread. Python's errors become statuses.
template <typename T>
absl::StatusOr<T> RunWithGil(const std::stop_token& stop, const auto& body) {
  const py::gil_scoped_acquire gil;
  try {
    return body(py::cpp_function([stop] { return stop.stop_requested(); }));
  } catch (const py::error_already_set& error) {
    const absl::StatusCode code =
        error.matches(PyExc_FileNotFoundError) ? absl::StatusCode::kNotFound
        : error.matches(PyExc_ConnectionError) ? absl::StatusCode::kUnavailable
                                               : kMediaError;
    return absl::Status(code, ToText(py::str(error.value())));
  }
}

// Reads URLs through fsspec, by calling the module viva._remote.
class FsspecFiles final : public RemoteFiles {
 public:
  explicit FsspecFiles(double timeout_seconds) : timeout_seconds_(timeout_seconds) {}

  absl::StatusOr<std::vector<std::string>> List(const std::string& pattern,
                                                const std::stop_token& stop) override {
    return RunWithGil<std::vector<std::string>>(stop, [&](const py::object& is_stopped) {
      std::vector<std::string> urls;
      for (const py::handle url : Call("list_files", pattern, is_stopped))
        urls.push_back(ToText(url));
      return urls;
    });
  }

  absl::StatusOr<RemoteObject> Describe(const std::string& url,
                                        const std::stop_token& stop) override {
    return RunWithGil<RemoteObject>(stop, [&](const py::object& is_stopped) {
      const py::tuple found = Call("describe", url, is_stopped, timeout_seconds_);
      return RemoteObject{found[0].cast<std::int64_t>(), ToText(found[1])};
    });
  }

  absl::Status Read(const std::string& url, const RemoteObject& object, std::int64_t offset,
                    std::int64_t size, const Sink& sink, const std::stop_token& stop) override {
    const auto bytes = RunWithGil<std::string>(stop, [&](const py::object& is_stopped) {
      return Call("read", url, is_stopped, timeout_seconds_,
                  py::make_tuple(object.size, object.version), offset, size)
          .cast<std::string>();
    });
    if (bytes.ok()) sink(*bytes);
    return bytes.status();
  }

 private:
  static py::object Call(const char* function, std::string_view url, const auto&... arguments) {
    return py::module_::import("viva._remote").attr(function)(ToPython(url), arguments...);
  }

  double timeout_seconds_;
};

// Forwards tasks to a viva._cluster.driver.DaskCluster.
class DaskCluster final : public Cluster {
 public:
  explicit DaskCluster(py::object cluster) : cluster_(Share(std::move(cluster))) {}

  int Cores() override {
    int cores = 0;
    CallBack([&] { cores = cluster_->attr("cores")().cast<int>(); }).IgnoreError();
    return cores;
  }

  absl::StatusOr<Reply> Run(const Task& task, const std::stop_token& stop) override {
    return RunWithGil<Reply>(stop, [&](const py::object& is_stopped) {
      const py::tuple reply = cluster_->attr("run")(task, is_stopped);
      return Reply{reply[0].cast<std::string>(), ToText(reply[1])};
    });
  }

 private:
  Shared cluster_;
};

Worker OpenWorker(int threads, const std::string& device, py::object fetch_model,
                  const py::object& remote) {
  return Check(Worker::Open({.threads = threads,
                             .device = device,
                             .fetch_model = ToModelFetcher(std::move(fetch_model)),
                             .remote = ToRemoteOptions(remote)}));
}

py::bytes RunTask(const Worker& worker, const std::string& task,
                  const std::optional<Worker::UsersFunction>& function) {
  return RunEngine(py::none(), [&](const RunOptions&) {
    return absl::StatusOr<std::string>(
        worker.Run(task, function.value_or(Worker::UsersFunction())));
  });
}

}  // namespace

RemoteOptions ToRemoteOptions(const py::object& given) {
  RemoteOptions options{.cache = given.attr("cache").cast<std::string>()};
  options.cache_bytes =
      given.attr("cache_bytes").cast<std::optional<std::int64_t>>().value_or(options.cache_bytes);
  options.timeout_seconds =
      given.attr("timeout").cast<std::optional<double>>().value_or(options.timeout_seconds);
  options.files = std::make_shared<FsspecFiles>(options.timeout_seconds);
  return options;
}

std::shared_ptr<Cluster> ToCluster(py::object cluster) {
  return cluster.is_none() ? nullptr : std::make_shared<DaskCluster>(std::move(cluster));
}

void BindRemote(py::module_& module) {
  using Task = Cluster::Task;
  py::class_<Task>(module, "Task")
      .def_property_readonly("data", [](const Task& task) { return py::bytes(task.bytes); })
      .def_property_readonly("video", [](const Task& task) { return py::bytes(task.video); })
      .def_readonly("function", &Task::function)
      .def_readonly("version", &Task::version)
      .def_readonly("rows", &Task::rows)
      .def_readonly("is_model", &Task::is_model)
      .def_readonly("is_users", &Task::is_users)
      .def_readonly("is_pinned", &Task::is_pinned)
      .def_readonly("worker", &Task::worker);
  const py::class_<Worker::UsersFunction> users_function(module, "UsersFunction");
  py::class_<Worker>(module, "Worker", py::release_gil_before_calling_cpp_dtor())
      .def(py::init(&OpenWorker))
      .def("prepare",
           [](const Worker& worker, std::string name, const py::object& definition) {
             return Check(worker.Prepare(std::move(name), ToFunctionDefinition(definition)));
           })
      .def("run", RunTask);
}

}  // namespace viva::python
