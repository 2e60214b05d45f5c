#include "model/package.h"

#include <fstream>
#include <utility>

#include "core/digest.h"
#include "core/status.h"
#include "model/file_hash.h"
#include "model/manifest.h"
#include "model/model_file.h"

namespace viva {
namespace {

namespace fs = std::filesystem;
using manifest::InRange;
using manifest::Json;
using manifest::OneOf;
using manifest::Require;

constexpr const char* kManifest = "manifest.json";
constexpr int kManifestFormat = 1;

fs::path FileOf(const Json& entry, const fs::path& folder) {
  return folder / entry.at("file").get<std::string>();
}

GraphFile ReadGraph(const Json& json, std::string_view task, const manifest::Schema& schema,
                    const fs::path& folder) {
  const std::string format = OneOf(json, "format", {kOnnx, kTorchScript, kAotInductor});
  Require(std::ranges::count(schema.formats, format) > 0, "a graph for ", task,
          " cannot have the format ", format);
  GraphFile graph{FileOf(json, folder), format, json.value("input", "")};
  if (format == kAotInductor) graph.compiled_for = json.at("compiled_for");
  if (json.contains("weights")) graph.weights = FileOf(json["weights"], folder);
  if (json.contains("cuda")) graph.cuda = FileOf(json["cuda"], folder);
  return graph;
}

// Two exports of the same weights differ byte for byte, and so do their formats. So while the files
// are those that the manifest describes, the hash of the source weights stands for them all.
std::string HashWeights(const Json& json, const fs::path& folder) {
  std::string hashes = HashModelFile(FileOf(json, folder));
  bool is_as_described = json.value("sha256", "") == hashes;
  for (const char* part : {"weights", "cuda"}) {
    if (!json.contains(part)) continue;
    const std::string hash = HashModelFile(FileOf(json[part], folder));
    is_as_described &= json[part].value("sha256", "") == hash;
    hashes += hash;
  }
  return is_as_described ? json.value("weights_sha256", hashes) : hashes;
}

ModelPackage ReadPackage(const fs::path& folder, ModelPackage::SchemaFor schema_for) {
  Json json = Json::parse(std::ifstream(folder / kManifest));
  Require(json.at("format") == kManifestFormat, "its format is ", json["format"].dump(),
          ", and this VIVA reads format ", kManifestFormat);
  const std::string task = json.at("task").get_ref<const std::string&>();
  const manifest::Schema& schema = schema_for(task);
  OneOf(json, "precision", {"fp32", "bf16", "int8"});
  const Json& thresholds = json.at("thresholds");
  const manifest::TaskFields fields = schema.read(json);
  ModelPackage package{.revision = json.value("revision", ""),
                       .task = task,
                       .settings = fields.settings,
                       .labels = fields.labels,
                       .batch_size = InRange(json, "batch_size", 1, 256),
                       .score_floor = InRange(thresholds, "floor", 0.0, 1.0)};
  if (json.contains("source") && json["source"].is_string()) package.source = json["source"];
  if (thresholds.contains("default"))
    package.min_score = InRange(thresholds, "default", package.score_floor, 1.0);

  package.needs_cpu = json.at("precision") == "int8";
  Hasher version;
  for (const std::string& name : fields.graphs) {
    const Json& graph = json.at("graphs").at(name);
    package.graphs[name] = ReadGraph(graph, task, schema, folder);
    version.Add(HashWeights(graph, folder));
    if (package.graphs[name].format == kAotInductor) {
      version.Add("aoti");
      package.needs_cpu = true;
    }
  }
  for (const std::string& name : fields.files)
    version.Add(
        HashModelFile(package.files[name] = folder / json.at("files").at(name).get<std::string>()));
  for (const char* no_effect_on_results :
       {"graphs", "files", "batch_size", "source", "revision", "licence"}) {
    json.erase(no_effect_on_results);
  }
  package.version = version.Add(json.dump()).Add(kPipelineVersion).FinishHex().substr(0, 32);
  return package;
}

absl::StatusOr<ModelPackage> OpenModelFile(const fs::path& file, const std::string& options) {
  auto opened = Catching(kFunctionError, [&]() -> absl::StatusOr<ModelPackage> {
    ModelPackage package = ReadModelFile(file, options);
    Hasher version;
    version.Add(HashModelFile(file)).Add(options).Add(kPipelineVersion);
    if (const fs::path& weights = package.main_graph().weights; !weights.empty())
      version.Add(HashModelFile(weights));
    package.version = version.FinishHex().substr(0, 32);
    return package;
  });
  return Prefixed(std::move(opened), "cannot use the model ", file.string(), ": ");
}

}  // namespace

bool ModelPackage::ExistsAt(const fs::path& folder) {
  std::error_code error;
  return fs::is_regular_file(folder / kManifest, error);
}

absl::StatusOr<ModelPackage> ModelPackage::Open(const fs::path& folder, const std::string& options,
                                                SchemaFor schema_for) {
  if (std::error_code error; fs::is_regular_file(folder, error))
    return OpenModelFile(folder, options);
  if (!options.empty() && ExistsAt(folder))
    return QueryError("a package has a manifest, and takes no options");
  if (!ExistsAt(folder))
    return FunctionError(folder.string(), " is no model package: it has no ", kManifest);
  auto package = Catching(kFunctionError, [&]() -> absl::StatusOr<ModelPackage> {
    return ReadPackage(folder, schema_for);
  });
  return Prefixed(std::move(package), "cannot use the model package ", folder.string(), ": ");
}

}  // namespace viva
