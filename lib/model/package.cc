#include "model/package.h"

#include <fstream>

#include "core/digest.h"
#include "core/status.h"
#include "model/manifest.h"
#include "model/model_file.h"
#include "model/torchscript.h"

namespace viva {
namespace {

namespace fs = std::filesystem;
using manifest::InRange;
using manifest::Json;
using manifest::OneOf;
using manifest::Require;

constexpr const char* kManifest = "manifest.json";
constexpr int kManifestFormat = 1;

// What a package of one task must hold.
struct Task {
  std::string_view name;
  TaskSettings (*read_settings)(const Json& manifest);
  std::vector<std::string_view> formats = {"torchscript", "onnx"};
  std::vector<std::string> graphs = {std::string(kMainGraph)};
  std::vector<std::string> files;
};

const Task& FindTask(std::string_view name) {
  static const std::vector<Task> kTasks = {
      {kDetectionTask, manifest::ReadImageSettings, {"torchscript", "aoti"}},
      {kClassificationTask, manifest::ReadImageSettings, {"torchscript", "aoti"}},
      {kFaceDetectionTask, manifest::ReadFaceDetectorSettings, {"onnx"}},
      {kFaceRecognitionTask, manifest::ReadFaceRecognizerSettings},
      {kEmotionTask, manifest::ReadEmotionSettings},
      {kEmbeddingTask, manifest::ReadEmbeddingSettings, {"torchscript", "aoti"}},
      {kTextDetectionTask, manifest::ReadTextFinderSettings, {"onnx"}},
      {kTextRecognitionTask, manifest::ReadTextReaderSettings, {"onnx"}},
      {kSpeechTask,
       manifest::ReadSpeechSettings,
       {"torchscript"},
       {"encoder", "decoder"},
       {"words"}},
  };
  const auto task = std::ranges::find(kTasks, name, &Task::name);
  const auto write = [](std::string* out, const Task& known) { *out += known.name; };
  Require(task != kTasks.end(), "task must be one of ", absl::StrJoin(kTasks, ", ", write),
          ", not \"", name, "\"");
  return *task;
}

std::string HashFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Require(fs::is_regular_file(path) && file.good(), "its file ", path.string(), " cannot be read");
  Hasher hasher;
  std::string block(1 << 20, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    hasher.AddBytes({block.data(), static_cast<std::size_t>(file.gcount())});
  }
  return hasher.FinishHex();
}

Graph ReadGraph(const Json& json, const Task& task, const fs::path& folder) {
  const std::string format = OneOf(json, "format", {"torchscript", "onnx", "aoti"});
  Require(std::ranges::count(task.formats, format) > 0, "a graph for ", task.name,
          " cannot have the format ", format);
  Graph graph{.file = folder / json.at("file").get<std::string>(),
              .input = json.value("input", "")};
  if (format == "onnx") graph.format = Graph::Format::kOnnx;
  if (format == "aoti") {
    graph.format = Graph::Format::kAotInductor;
    graph.compiled_for = json.at("compiled_for");
  }
  return graph;
}

// Two exports of the same weights differ byte for byte. So while the graph is the one that the
// manifest describes, the hash of its source weights stands for it.
std::string HashWeights(const Json& json, const Graph& graph) {
  const std::string file_hash = HashFile(graph.file);
  return json.value("sha256", "") == file_hash ? json.value("weights_sha256", file_hash)
                                               : file_hash;
}

ModelPackage Read(const fs::path& folder) {
  Json json = Json::parse(std::ifstream(folder / kManifest));
  Require(json.at("format") == kManifestFormat, "its format is ", json["format"].dump(),
          ", and this VIVA reads format ", kManifestFormat);
  Task task = FindTask(json.at("task").get_ref<const std::string&>());
  if (task.name == kEmbeddingTask && json.at("graphs").contains("text")) {
    task.graphs.emplace_back("text");
    task.files.emplace_back("tokenizer");
  }
  OneOf(json, "precision", {"fp32", "bf16", "int8"});
  const Json& thresholds = json.at("thresholds");
  ModelPackage package{.revision = json.value("revision", ""),
                       .task = std::string(task.name),
                       .settings = task.read_settings(json),
                       .batch_size = InRange(json, "batch_size", 1, 256),
                       .score_floor = InRange(thresholds, "floor", 0.0, 1.0)};
  if (thresholds.contains("default"))
    package.min_score = InRange(thresholds, "default", package.score_floor, 1.0);

  Hasher version;
  for (const std::string& name : task.graphs) {
    const Json& graph = json.at("graphs").at(name);
    version.Add(HashWeights(graph, package.graphs[name] = ReadGraph(graph, task, folder)));
    if (package.graphs[name].format == Graph::Format::kAotInductor) version.Add("aoti");
  }
  package.needs_cpu =
      json.at("precision") == "int8" || std::ranges::any_of(package.graphs, [](const auto& named) {
        return named.second.format == Graph::Format::kAotInductor;
      });
  for (const std::string& name : task.files)
    version.Add(
        HashFile(package.files[name] = folder / json.at("files").at(name).get<std::string>()));
  for (const char* no_effect_on_results :
       {"graphs", "files", "batch_size", "source", "revision", "licence"}) {
    json.erase(no_effect_on_results);
  }
  package.version = version.Add(json.dump()).Add(kPipelineVersion).FinishHex().substr(0, 32);
  return package;
}

absl::StatusOr<ModelPackage> OpenModelFile(const fs::path& file, const std::string& options) {
  ModelPackage package;
  RETURN_IF_ERROR(Prefixed(WithTorch([&] {
                             package = ReadModelFile(file, options);
                             package.version = Hasher()
                                                   .Add(HashFile(file))
                                                   .Add(options)
                                                   .Add(kPipelineVersion)
                                                   .FinishHex()
                                                   .substr(0, 32);
                           }),
                           "cannot use the model ", file.string(), ": "));
  return package;
}

}  // namespace

bool ModelPackage::ExistsAt(const fs::path& folder) {
  std::error_code error;
  return fs::is_regular_file(folder / kManifest, error);
}

absl::StatusOr<ModelPackage> ModelPackage::Open(const fs::path& folder,
                                                const std::string& options) {
  if (std::error_code error; fs::is_regular_file(folder, error))
    return OpenModelFile(folder, options);
  if (!options.empty() && ExistsAt(folder))
    return QueryError("a package has a manifest, and takes no options");
  if (!ExistsAt(folder))
    return FunctionError(folder.string(), " is no model package: it has no ", kManifest);
  auto package =
      Catching(kFunctionError, [&]() -> absl::StatusOr<ModelPackage> { return Read(folder); });
  RETURN_IF_ERROR(
      Prefixed(package.status(), "cannot use the model package ", folder.string(), ": "));
  return package;
}

}  // namespace viva
