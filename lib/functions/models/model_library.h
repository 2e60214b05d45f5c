#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/function.h"
#include "core/gpu.h"
#include "core/labels.h"
#include "core/mutex.h"
#include "functions/models/servers/server_models.h"
#include "store/catalog.h"
#include "viva/options.h"

namespace viva {

struct ModelPackage;

// Where a model comes from: "hf://owner/name", or the absolute path of a package or a file.
struct ModelSource {
  std::string source;
  std::string revision;   // Empty for the newest.
  std::string options{};  // For a model in one file; see WriteModelOptions.
};

// A model in memory: one value for each row. Thread-safe.
using LoadedModel = std::function<absl::StatusOr<std::vector<Value>>(const CallInput& input)>;

// The costly half of a model that also takes words: from a picture to bytes that only the other
// half reads. Thread-safe.
using LoadedEncoder = std::function<absl::StatusOr<std::string>(const Frame& frame)>;

// A model that is `compute(input, row)` for each row.
LoadedModel RowByRow(
    std::function<absl::StatusOr<Value>(const CallInput& input, std::size_t row)> compute);

// All models' functions have this name, so that results belong to the version alone, whatever it is
// called.
inline constexpr std::string_view kModelFunction = "a model";

// In the user's cache, this marks the name of a model that was calibrated on their footage.
inline constexpr std::string_view kCalibratedInfix = "--calibrated-";

// The signature and the loader of the function that runs a model.
struct ModelFunctionSpec {
  std::vector<Parameter> parameters;
  Type returns;
  absl::StatusOr<LoadedModel> (*load)(const ModelPackage& package, const Gpus& gpus) = nullptr;
  bool uses_gpus = false;  // If false, `load` is given none.
  // As in Signature.
  bool by_block = false;
  bool by_value = false;
  // If set, the function that `load` gives reads CallInput::intermediates in place of frames. All
  // of a model's functions share them. A caller may give that function frames, which it encodes.
  absl::StatusOr<LoadedEncoder> (*load_encoder)(const ModelPackage& package,
                                                const Gpus& gpus) = nullptr;
};

// Finds model packages, has missing ones exported, and keeps loaded ones. Thread-safe.
class ModelLibrary {
 public:
  using Fetch = std::function<absl::Status(const ModelRequest&)>;

  ModelLibrary(Fetch fetch, Gpus gpus) : fetch_(std::move(fetch)), gpus_(std::move(gpus)) {}

  // The first of `sources` that is a path or lies in $VIVA_MODELS, and else the first that is in
  // the cache or can be fetched, and has not failed its check. The entry has no name yet.
  absl::StatusOr<ModelEntry> Choose(std::span<const ModelSource> sources) const;

  // The package is not touched until a call misses the cache. The function must not outlive the
  // library.
  std::shared_ptr<Function> FunctionFor(const ModelEntry& model, const ModelFunctionSpec& spec);

  // The package that has exactly this model's version.
  absl::StatusOr<ModelPackage> Find(const ModelEntry& model, bool for_gpus = false) const;

  // Null if the model has none, or if neither its entry nor a package on disk lists them.
  LabelSetPtr LabelsOf(const ModelEntry& model);

  ServerModels& servers() { return servers_; }

 private:
  // How many of the first `sources` an earlier choice found unusable. The last is never among them.
  std::size_t CountPassedOver(std::span<const ModelSource> sources) const;
  // The package of a model on the hub, in the user's cache.
  absl::StatusOr<ModelPackage> OpenOrFetch(const ModelSource& model) const;
  // Has the fetcher complete and check a package that exists. Fails only if that was stopped.
  absl::Status UpdateOnce(const ModelRequest& request) const;
  // A package in the user's cache first gets the graph that the device needs, if it lacks that.
  absl::StatusOr<ModelPackage> Open(const ModelSource& model, const std::filesystem::path& folder,
                                    bool for_gpus) const;
  absl::StatusOr<std::filesystem::path> Export(const ModelSource& model) const;

  Fetch fetch_;
  Gpus gpus_;
  ServerModels servers_;
  mutable Mutex mutex_;
  mutable std::set<std::pair<std::filesystem::path, bool>> asked_for_graphs_
      ABSL_GUARDED_BY(mutex_);
  // A read-only database records no choice, and would else try these again at each query.
  mutable std::set<std::string> passed_over_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::shared_ptr<Function>> functions_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::shared_ptr<Encoder>> encoders_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, LabelSetPtr> labels_ ABSL_GUARDED_BY(mutex_);
};

// Where the package of a source lies, or else where an export would put it.
std::filesystem::path PackageFolder(std::string_view source);

// Whether a call of the model would neither download nor export anything.
bool RunsWithoutFetching(const ModelEntry& model, bool on_gpus);

// Checks what a user wrote after FROM, and makes a folder's path absolute.
absl::StatusOr<ModelSource> ParseModelSource(std::string_view text);

}  // namespace viva
