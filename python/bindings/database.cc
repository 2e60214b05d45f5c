#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

Database Open(const std::string& path, int threads, const std::string& device, bool read_only,
              py::object notify, py::object warn, py::object fetch_model, const py::object& remote,
              py::object cluster, std::optional<std::int64_t> intermediate_cache_bytes) {
  // Warnings come with each result instead, where Python can point at the caller's line.
  const auto log = [notify = Share(std::move(notify)), warn = Share(std::move(warn))](
                       LogLevel level, std::string_view message) {
    if (level == LogLevel::kWarning) return;
    CallBack([&] {
      (level == LogLevel::kAdvice ? *warn : *notify)(ToPython(message));
    }).IgnoreError();
  };
  const DatabaseOptions options{
      threads,
      device,
      read_only,
      log,
      ToModelFetcher(std::move(fetch_model)),
      ToRemoteOptions(remote),
      ToCluster(std::move(cluster)),
      intermediate_cache_bytes.value_or(DatabaseOptions().intermediate_cache_bytes)};
  return RunEngine(py::none(), [&](const RunOptions&) { return Database::Open(path, options); });
}

py::tuple Ingest(Database& db, const std::string& table, const std::vector<std::string>& sources,
                 std::optional<double> fps, const py::object& metadata_for,
                 const std::string& subtitle_encoding, const py::object& materialize,
                 const py::object& progress) {
  IngestOptions ingest{.fps = fps, .subtitle_encoding = subtitle_encoding};
  if (!materialize.is_none()) ingest.materialize = ToItems(materialize);
  ingest.metadata_for = [&](const std::string& source) -> absl::StatusOr<Metadata> {
    Metadata metadata;
    absl::Status status = CallBack([&] {
      for (const auto& [name, value] : py::dict(metadata_for(ToPython(std::string_view(source))))) {
        metadata.emplace_back(ToText(name), ToValue(value));
      }
    });
    if (!status.ok()) return status;
    return metadata;
  };
  const IngestReport report = RunEngine(progress, [&](const RunOptions& options) {
    return db.Ingest(table, sources, ingest, options);
  });
  const auto texts = [](const std::vector<std::string>& list) {
    return ToPython(Value::List(list.begin(), list.end()));
  };
  const auto pairs = [&](const std::vector<IngestReport::Failure>& list) {
    py::list converted;
    for (const auto& [source, reason] : list) converted.append(py::tuple(texts({source, reason})));
    return converted;
  };
  return py::make_tuple(texts(report.added), texts(report.unchanged), texts(report.moved),
                        texts(report.duplicates), pairs(report.failed), pairs(report.skipped),
                        texts(report.warnings), ToTuple(report.stats));
}

std::vector<Value> ToParameters(const py::iterable& given) {
  std::vector<Value> values;
  for (const py::handle parameter : given) values.push_back(ToValue(parameter));
  return values;
}

Stream CreateStream(Database& db, const std::string& table, const std::string& source,
                    std::optional<double> fps, const py::dict& metadata, const std::string& folder,
                    double seconds_a_video, double timeout, const std::string& worker) {
  StreamOptions options{fps, {}, folder, seconds_a_video, timeout, worker};
  for (const auto& [name, value] : metadata)
    options.metadata.emplace_back(ToText(name), ToValue(value));
  return RunEngine(py::none(),
                   [&](const RunOptions&) { return db.CreateStream(table, source, options); });
}

py::object Verify(Database& db, const std::string& receipt, std::int64_t sample,
                  const py::object& progress) {
  const Verification found = RunEngine(
      progress, [&](const RunOptions& options) { return db.Verify(receipt, sample, options); });
  Value::List lists;
  for (const auto* list : {&found.differences, &found.checked, &found.unchecked})
    lists.emplace_back(Value::List(list->begin(), list->end()));
  lists.emplace_back(found.is_conclusive);
  return ToPython(lists);
}

Result Sql(Database& db, py::handle text, const py::iterable& parameters,
           const py::object& progress) {
  const std::string sql = ToText(text);
  const std::vector<Value> values = ToParameters(parameters);
  return RunEngine(progress,
                   [&](const RunOptions& options) { return db.Sql(sql, values, options); });
}

void ImportTable(Database& db, const std::string& name, const py::capsule& stream, bool replace,
                 const std::string& file, const py::object& progress) {
  auto* rows = stream.get_pointer<ArrowArrayStream>();
  RunEngine(progress, [&](const RunOptions& options) {
    return db.ImportTable(name, rows, replace, options, file);
  });
}

// A photo is a path as bytes, or an array that the caller has checked. The array outlives the
// call, so its pixels are borrowed.
void EnrollFace(Database& db, py::handle name, const std::vector<py::object>& sources,
                std::optional<double> time, std::optional<std::array<double, 4>> box,
                const py::object& progress) {
  std::vector<Photo> photos;
  for (const py::object& source : sources) {
    Photo& photo = photos.emplace_back(Photo{.time = time});
    if (box) photo.box = std::make_from_tuple<Box>(*box);
    if (py::isinstance<py::bytes>(source)) {
      photo.source = source.cast<std::string>();
      continue;
    }
    const auto pixels = source.cast<py::array>();
    auto* rgb = static_cast<std::uint8_t*>(const_cast<void*>(pixels.data()));
    photo.source = Image{static_cast<int>(pixels.shape(1)),
                         static_cast<int>(pixels.shape(0)),
                         {std::shared_ptr<void>(), rgb}};
  }
  const std::string person = ToText(name);
  RunEngine(progress,
            [&](const RunOptions& options) { return db.EnrollFace(person, photos, options); });
}

Relation Values(const Database& db, const std::vector<py::iterable>& rows,
                std::vector<std::string> columns) {
  std::vector<std::vector<Expr>> exprs;
  for (const py::iterable& row : rows) exprs.push_back(ToExprs(row));
  return db.From(Query::Values(std::move(exprs), std::move(columns)));
}

// Wraps a method of Database that reports no progress.
template <typename Outcome, typename... Args>
auto Quick(Outcome (Database::*method)(Args...)) {
  return [method](Database& db, Args... args) {
    return RunEngine(py::none(), [&](const RunOptions&) { return (db.*method)(args...); });
  };
}

ModelOptions ToModelOptions(const py::dict& given) {
  ModelOptions options;
  for (const auto& [option, value] : given) options.emplace_back(ToText(option), ToValue(value));
  return options;
}

void CreateModel(Database& db, const std::string& name, const std::string& source, bool replace,
                 const py::dict& given) {
  const ModelOptions options = ToModelOptions(given);
  RunEngine(py::none(),
            [&](const RunOptions&) { return db.CreateModel(name, source, replace, options); });
}

Result CalibrateModel(Database& db, const std::string& name, const std::string& source,
                      const std::string& table, bool replace, const py::dict& given,
                      const py::object& progress) {
  const ModelOptions options = ToModelOptions(given);
  return RunEngine(progress, [&](const RunOptions& run_options) {
    return db.CalibrateModel(name, source, table, replace, options, run_options);
  });
}

}  // namespace

void BindDatabase(py::module_& module) {
  py::class_<Hint>(module, "Hint")
      .def_static("superset", &Hint::Superset)
      .def_static("equals", &Hint::Equals)
      .def_static("excludes", &Hint::Excludes)
      .def_static("proxy", &Hint::Proxy)
      .def_static("stable", &Hint::Stable)
      .def("within", &Hint::Within)
      .def("explicit", &Hint::Explicit);
  py::class_<Database>(module, "Database", py::release_gil_before_calling_cpp_dtor())
      .def(py::init(&Open))
      .def("close", &Database::Close, py::call_guard<py::gil_scoped_release>())
      .def("ingest", Ingest)
      .def("sql", Sql)
      .def("prepare",
           [](const Database& db, py::handle text, const py::iterable& parameters) {
             return Check(db.Prepare(ToText(text), ToParameters(parameters)));
           })
      .def("run_many",
           [](Database& db, const std::vector<Relation>& queries, const py::object& progress) {
             return RunEngine(
                 progress, [&](const RunOptions& options) { return db.RunMany(queries, options); });
           })
      .def("create_stream", CreateStream)
      .def("drop_subscription", Quick(&Database::DropSubscription))
      .def("set_retention",
           [](Database& db, const std::string& table, std::optional<double> seconds,
              const std::optional<Expr>& except, const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return db.SetRetention(table, seconds, except, options);
             });
           })
      .def("show_retention", Quick(&Database::ShowRetention))
      .def("show_versions", Quick(&Database::ShowVersions))
      .def("undrop_table", Quick(&Database::UndropTable))
      .def("verify", Verify)
      .def("backup",
           [](Database& db, const std::string& path, const py::object& progress) {
             return RunEngine(progress,
                              [&](const RunOptions& options) { return db.Backup(path, options); });
           })
      .def("accept_model", Quick(&Database::AcceptModel))
      .def("import_table", ImportTable)
      .def("values", Values)
      .def("set_time_zone", Quick(&Database::SetTimeZone))
      .def("table", &Database::Table)
      .def("videos", &Database::Videos)
      .def("register_function",
           [](Database& db, std::string_view name, const py::object& definition) {
             Quick (&Database::RegisterFunction)(db, name, ToFunctionDefinition(definition));
           })
      .def("enroll_face", EnrollFace)
      .def("forget_face",
           [](Database& db, py::handle name) { Quick (&Database::ForgetFace)(db, ToText(name)); })
      .def("drop_face",
           [](Database& db, py::handle name) {
             return Quick(&Database::DropFace)(db, ToText(name));
           })
      .def("show_corrections", Quick(&Database::ShowCorrections))
      .def("drop_correction", Quick(&Database::DropCorrection))
      .def("show_faces", Quick(&Database::ShowFaces))
      .def("add_column", Quick(&Database::AddColumn))
      .def("add_metadata", Quick(&Database::AddMetadata))
      .def("create_table", Quick(&Database::CreateTable))
      .def("drop_column", Quick(&Database::DropColumn))
      .def("drop_table", Quick(&Database::DropTable))
      .def("create_model", CreateModel)
      .def("calibrate_model", CalibrateModel)
      .def("drop_model", Quick(&Database::DropModel))
      .def("drop_function", Quick(&Database::DropFunction))
      .def("set_model", Quick(&Database::SetModel))
      .def("create_index",
           [](Database& db, const std::string& table, const std::string& name, const Expr& column,
              const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return db.CreateIndex(table, name, column, options);
             });
           })
      .def("drop_index", Quick(&Database::DropIndex))
      .def("show_indexes", Quick(&Database::ShowIndexes))
      .def("show_cache", Quick(&Database::ShowCache))
      .def("drop_cache", Quick(&Database::DropCache))
      .def("create_hint", Quick(&Database::CreateHint))
      .def("drop_hint", Quick(&Database::DropHint))
      .def("show_hints", Quick(&Database::ShowHints))
      .def("check_hint",
           [](Database& db, const std::string& name, std::optional<std::int64_t> sample,
              const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return db.CheckHint(name, sample, options);
             });
           })
      .def("suggest_hints",
           [](Database& db, const std::string& table, const py::object& progress) {
             return RunEngine(progress, [&](const RunOptions& options) {
               return db.SuggestHints(table, options);
             });
           })
      .def("set_accuracy", Quick(&Database::SetAccuracy))
      .def("show_accuracy", Quick(&Database::ShowAccuracy))
      .def("set_hourly_price", Quick(&Database::SetHourlyPrice))
      .def("describe", Quick(&Database::Describe))
      .def("show_tables", Quick(&Database::ShowTables))
      .def("show_default_models", Quick(&Database::ShowDefaultModels))
      .def("show_functions", Quick(&Database::ShowFunctions))
      .def("show_models", Quick(&Database::ShowModels));
}

}  // namespace viva::python
