#include "statements/calibration.h"

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/cache_folder.h"
#include "core/digest.h"
#include "engine/result_data.h"
#include "exec/environment.h"
#include "functions/builtins.h"
#include "functions/models/agreement.h"
#include "functions/models/faces.h"
#include "functions/models/model_acceptance.h"
#include "functions/models/model_task.h"
#include "model/model_file.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "statements/calibration_sample.h"

namespace viva {
namespace {

// Of a sample's frames, one in so many is calibrated on, and the others are compared on.
constexpr std::size_t kFramesPerCalibrationFrame = 3;
constexpr std::int64_t kWholeFramesSampled = 48;
constexpr std::int64_t kFramesSampledForRegions = 96;  // Many frames have no face and no text.

// The source without ":int8", since a calibration starts from fp32.
absl::StatusOr<ModelSource> Fp32SourceOf(ModelSource model) {
  const std::size_t colon = model.source.rfind(':');
  if (!model.source.starts_with("hf://") || colon == model.source.find(':')) return model;
  if (!model.source.ends_with(":int8"))
    return QueryError("calibrate makes an int8 model, and not ", model.source.substr(colon));
  model.source.resize(colon);
  return model;
}

absl::Status CheckCanBeCalibrated(const ModelEntry& model, const ModelPackage& package) {
  if (!StoresResultsByFrame(model) || !package.graphs.contains(std::string(kMainGraph)))
    return QueryError("calibrate is for models of pictures, and this one is for ", model.task);
  if (package.main_graph().format != kOnnx) {
    return QueryError("calibrate needs an ONNX graph, and that of ", model.source, " is ",
                      package.main_graph().format, "; export the model as ONNX");
  }
  return absl::OkStatus();
}

// The name tells the model and the inputs apart, so no calibration overwrites another.
std::filesystem::path CalibratedPath(const ModelEntry& fp32, const std::filesystem::path& original,
                                     const std::vector<ModelRequest::Input>& inputs) {
  constexpr std::size_t kLongestStem = 100;
  Hasher hasher;
  hasher.Add(fp32.version);
  for (const auto& [shape, values] : inputs) {
    for (const std::int64_t side : shape) hasher.Add(side);
    hasher.Add({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)});
  }
  const bool is_file = is_regular_file(original);
  std::string stem = is_file ? original.stem() : (original / "").parent_path().filename();
  if (stem.size() > kLongestStem) stem = "model";
  return CacheFolder() / "models" /
         absl::StrCat(stem, kCalibratedInfix, hasher.FinishHex().substr(0, 16),
                      is_file ? ".onnx" : "");
}

absl::StatusOr<ModelEntry> QuantiseInHost(Session& session, const ModelEntry& fp32,
                                          std::vector<Tensor> inputs) {
  ModelRequest request{.original = PackageFolder(fp32.source)};
  for (Tensor& input : inputs)
    request.inputs.push_back({std::move(input.shape), std::move(input.values)});
  request.folder = CalibratedPath(fp32, request.original, request.inputs);
  if (!is_regular_file(request.folder) && !ModelPackage::ExistsAt(request.folder)) {
    absl::Status made =
        Catching(kFunctionError, [&] { return session.options().fetch_model(request); });
    if (made.code() == kStopped) return made;
    RETURN_IF_ERROR(Prefixed(made, "cannot calibrate ", fp32.source, ": "));
  }
  RETURN_IF_ERROR(session.monitor().Poll());
  const ModelSource made{request.folder.string(), "", fp32.options};
  return session.functions().library().Choose(std::span(&made, 1));
}

// Compares what queries would give. Both models' results go through the cache.
absl::StatusOr<Agreement> CompareResults(CalibrationSample& sample, const ModelEntry& fp32,
                                         const ModelEntry& int8) {
  ASSIGN_OR_RETURN(const std::vector<Value> expected, sample.ResultsOf(fp32));
  ASSIGN_OR_RETURN(const std::vector<Value> actual, sample.ResultsOf(int8));
  using enum Agreement::Measure;
  const bool embeds = FindModelTask(fp32.task)->function.returns == Type::Vector() &&
                      fp32.task != kFaceDetectionTask && fp32.task != "text_detection";
  const bool labels = fp32.task == kClassificationTask || fp32.task == "emotion";
  Agreement agreement(embeds ? kCosine : labels ? kSameLabel : kSameBoxes);
  for (std::size_t row = 0; row < expected.size(); ++row) {
    if (expected[row].is_null() || actual[row].is_null()) continue;
    if (embeds) {
      agreement.AddVectors(expected[row].As<Value::Vector>(), actual[row].As<Value::Vector>());
      continue;
    }
    const auto detections = [](const Value& list) {
      std::vector<Detection> found;
      for (const Value& one : list.As<Value::List>()) found.push_back(one.As<Detection>());
      return found;
    };
    agreement.AddDetections(detections(expected[row]), detections(actual[row]));
  }
  return agreement;
}

// Compares the main graphs' first outputs, and stores nothing.
absl::StatusOr<Agreement> CompareGraphs(Session& session, CalibrationSample& sample,
                                        const ModelEntry& fp32, const ModelEntry& int8) {
  ASSIGN_OR_RETURN(const CalibrationSample::Recorded recorded, sample.InputsOf(fp32));
  std::vector<GraphPtr> graphs;
  for (const ModelEntry* model : {&fp32, &int8}) {
    ASSIGN_OR_RETURN(const ModelPackage package, session.functions().library().Find(*model));
    ASSIGN_OR_RETURN(graphs.emplace_back(), LoadGraph(package.main_graph()));
  }
  Agreement agreement(Agreement::Measure::kCosine);
  for (const Tensor& input : recorded.inputs) {
    RETURN_IF_ERROR(session.monitor().Poll());
    ASSIGN_OR_RETURN(const std::vector<Tensor> expected, graphs[0]->Run({input.view()}));
    ASSIGN_OR_RETURN(const std::vector<Tensor> actual, graphs[1]->Run({input.view()}));
    agreement.AddVectors(expected.at(0).values, actual.at(0).values);
  }
  return agreement;
}

absl::StatusOr<Result> ReportAgreement(const Session& session, const std::string& name,
                                       const Agreement& agreement, std::int64_t calibrated,
                                       std::int64_t compared, QueryReport report) {
  const std::optional<double> value = agreement.value();
  const std::string said = absl::StrFormat(
      "%s agrees with fp32 to %.3f (%s). Of %d frames, it was calibrated on %d and compared on the "
      "rest",
      name, value.value_or(0), agreement.name(), calibrated + compared, calibrated);
  if (!value) {
    session.Warn(report.warnings, name, " was not compared with fp32, since neither finds ",
                 "anything in ", compared, " other frames. Calibrate it on footage that shows ",
                 "what it is to find");
  } else if (agreement.is_poor()) {
    session.Warn(report.warnings, said,
                 ". That agreement is poor, so prefer fp32 for this footage");
  } else {
    session.Log(LogLevel::kInfo, said);
  }
  return MakeResult({{"model", Type::Text()},
                     {"agreement", Type::Double()},
                     {"measure", Type::Text()},
                     {"calibrated_frames", Type::BigInt()},
                     {"compared_frames", Type::BigInt()}},
                    {{name, value ? Value(*value) : Value(), std::string(agreement.name()),
                      calibrated, compared}},
                    std::move(report));
}

}  // namespace

absl::StatusOr<std::optional<Name>> TakeCalibrationTable(std::vector<Expr>& options) {
  const auto is_calibrate = [](const Expr& option) {
    return absl::EqualsIgnoreCase(NodeOf(option).argument_name, "calibrate");
  };
  const BindContext constants{Builtins()};
  std::optional<Name> table;
  for (const Expr& option : options) {
    if (!is_calibrate(option)) continue;
    const absl::StatusOr<ExprPtr> expr = Binder(constants, {}, {}).Bind(option);
    const Value value = expr.ok() && (*expr)->is_constant() ? (*expr)->value() : Value(false);
    if (value.is_null()) continue;
    if (table || !value.Is<std::string>()) {
      return At(QueryError("calibrate takes the name of one table, as in calibrate => 't'"),
                NodeOf(option).position);
    }
    table = Name{value.As<std::string>(), NodeOf(option).position};
  }
  std::erase_if(options, is_calibrate);
  return table;
}

absl::StatusOr<ModelEntry> CalibrateModel(Session& session, const std::string& name,
                                          ModelSource source, const Name& table_name,
                                          std::optional<Result>& report) {
  const Stopwatch watch;
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(source, Fp32SourceOf(std::move(source)));
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, table_name));
  // It all runs in this process, since a cluster's workers may not have the new package yet.
  QueryContext context(catalog, session.store(), session.monitor(), session.video_source(),
                       std::make_shared<Environment>(session.pool()),
                       Measurements(&session.store().statistics));
  ASSIGN_OR_RETURN(const FrameList frames, PicturesThroughout(*table, context));
  if (frames.size() < 2) {
    return At(QueryError("calibrate needs at least two frames with a picture, and ", table->name,
                         " has ", frames.empty() ? "none" : "one"),
              table_name.position);
  }
  if (!session.options().fetch_model) return FunctionError("only Python can calibrate a model");

  ASSIGN_OR_RETURN(ModelEntry fp32, session.functions().library().Choose(std::span(&source, 1)));
  fp32.name = name + " (fp32)";
  Accept(fp32);
  ASSIGN_OR_RETURN(const ModelPackage package, session.functions().library().Find(fp32));
  RETURN_IF_ERROR(CheckCanBeCalibrated(fp32, package));
  if (const ModelBuiltin* builtin = FindNamed(ModelBuiltins(), name);
      builtin && builtin->task != fp32.task && !YieldsToAnyModel(name))
    return QueryError(name, " needs a model for ", builtin->task, ", but this one is for ",
                      fp32.task);

  const ModelFunctionSpec& spec = FindModelTask(fp32.task)->function;
  const FrameList spread =
      SpreadSample(frames, TakesRegions(spec) ? kFramesSampledForRegions : kWholeFramesSampled);
  CalibrationSample seen(session, context, *table);
  CalibrationSample unseen(session, context, *table);
  for (std::size_t i = 0; i < spread.size(); ++i)
    (i % kFramesPerCalibrationFrame == 1 ? seen : unseen).Add(spread[i]);

  ASSIGN_OR_RETURN(CalibrationSample::Recorded recorded, seen.InputsOf(fp32));
  if (recorded.inputs.empty()) {
    return QueryError("there is nothing to calibrate on in ", seen.size(), " frames spread over ",
                      table->name, ": ",
                      !TakesRegions(spec)               ? "they cannot be decoded"
                      : fp32.task == "text_recognition" ? "they show no text"
                                                        : "they show no face");
  }
  ASSIGN_OR_RETURN(ModelEntry int8, QuantiseInHost(session, fp32, std::move(recorded.inputs)));
  int8.name = name;

  // An encoder's results need words. Faces' embeddings are stored only when a user asks for them.
  ASSIGN_OR_RETURN(const Agreement agreement, spec.load_encoder || fp32.task == kFaceRecognitionTask
                                                  ? CompareGraphs(session, unseen, fp32, int8)
                                                  : CompareResults(unseen, fp32, int8));
  ASSIGN_OR_RETURN(report, ReportAgreement(session, name, agreement, recorded.frames, unseen.size(),
                                           ReportOn(session, context, watch)));
  return int8;
}

}  // namespace viva
