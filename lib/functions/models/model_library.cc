#include "functions/models/model_library.h"

#include <re2/re2.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/bytes.h"
#include "core/cache_folder.h"
#include "core/names.h"
#include "core/status.h"
#include "files/url.h"
#include "functions/models/detector_defaults.h"
#include "functions/models/model_acceptance.h"
#include "functions/models/model_encoder.h"
#include "functions/models/model_task.h"
#include "store/entry.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHub = "hf://";

// How the fetcher records a default's known-answer check: a file in the package if it passed, and
// else one beside its folder, whose first line says how it failed.
constexpr const char* kPassed = "checked";
constexpr const char* kFailedSuffix = ".failed";

// Null if no built-in has this default.
const ModelSource* FindDefaultModel(std::string_view source) {
  for (const ModelBuiltin& builtin : ModelBuiltins()) {
    const auto found = std::ranges::find(builtin.defaults, source, &ModelSource::source);
    if (found != builtin.defaults.end()) return &*found;
  }
  return nullptr;
}

// A default that is named by its id shares the built-in's folder, so it takes the same revision.
// So do its variants.
std::string RevisionToFetch(const ModelSource& model) {
  const ModelSource* pinned =
      FindDefaultModel(model.source.substr(0, model.source.find(':', kHub.size())));
  return model.revision.empty() && pinned ? pinned->revision : model.revision;
}

// Where a model's package may lie. The last is where an export goes.
std::vector<fs::path> FoldersFor(std::string_view source) {
  if (!source.starts_with(kHub)) return {source};
  const std::string name =
      absl::StrReplaceAll(source.substr(kHub.size()), {{"/", "--"}, {":", "--"}});
  std::vector<fs::path> folders;
  if (const auto own = PathFrom("VIVA_MODELS")) folders.push_back(*own / name);
  folders.push_back(CacheFolder() / "models" / name);
  return folders;
}

ModelEntry Describe(const ModelSource& model, const ModelPackage& package) {
  const GraphFile& graph = package.graphs.begin()->second;
  // A model from the hub gets its graph for GPUs when it is first run on one.
  const bool suits_gpus =
      model.source.starts_with(kHub) ||
      std::ranges::any_of(package.graphs, [](auto& named) { return named.second.runs_on_gpus(); });
  return ModelEntry{.source = model.source,
                    .revision = package.revision,
                    .version = package.version,
                    .task = package.task,
                    .batch_size = package.batch_size,
                    .score_floor = package.score_floor,
                    .min_score = package.min_score,
                    .reads_text = package.graphs.contains("text"),
                    .needs_cpu = package.needs_cpu || !suits_gpus,
                    .options = model.options,
                    .labels = package.labels,
                    .runtime = RuntimeOf(graph),
                    .detector = DetectorDefaultsOf(package)};
}

// A package's batch size is chosen for one core, and would leave most of a GPU idle.
int GpuBatchSize(int for_a_core) { return std::max(for_a_core, std::min(8 * for_a_core, 64)); }

std::string DeclarationOf(const ModelFunctionSpec& spec) {
  std::string text = "(";
  for (const Parameter& parameter : spec.parameters)
    absl::StrAppend(&text, parameter.name, " ", parameter.type.value_or(Type()).ToString(), ";");
  return absl::StrCat(text, ") ", spec.returns.ToString());
}

bool IsMainFunction(const ModelEntry& model, const ModelFunctionSpec& spec) {
  const ModelTask* task = FindModelTask(model.task);
  return task && DeclarationOf(task->function) == DeclarationOf(spec);
}

// A task's main function, and the embedding of a sentence, have their results stored without one.
std::string VariantOf(const ModelEntry& model, const ModelFunctionSpec& spec) {
  const std::string declaration = DeclarationOf(spec);
  return IsMainFunction(model, spec) || declaration == "(text TEXT;) VECTOR" ? "" : declaration;
}

class ModelFunction final : public Function {
 public:
  ModelFunction(const ModelLibrary& library, ModelEntry entry, const ModelFunctionSpec& spec,
                Gpus gpus, std::shared_ptr<Encoder> encoder)
      : Function({.name = std::string(kModelFunction),
                  .version = entry.version,
                  .parameters = spec.parameters,
                  .returns = spec.returns,
                  .batch_size = gpus.empty() ? entry.batch_size : GpuBatchSize(entry.batch_size),
                  .thread_safe = true,
                  .by_block = spec.by_block,
                  .by_value = spec.by_value,
                  .on_gpu = !gpus.empty(),
                  .variant = VariantOf(entry, spec),
                  .encoder = std::move(encoder)}),
        library_(library),
        entry_(std::move(entry)),
        load_(spec.load),
        gpus_(std::move(gpus)) {}

  std::optional<Recipe> recipe() const override {
    if (signature().by_value) return std::nullopt;  // Too little work to send to a worker.
    if (!IsAccepted(entry_)) return std::nullopt;   // Prepare will give the error.
    Recipe recipe{Recipe::Kind::kModel};
    PutText(recipe.details, entry_.name);
    PutText(recipe.details, ToEntry(entry_).body);
    PutText(recipe.details, signature().parameters.back().name);
    return recipe;
  }

  absl::Status Prepare() override {
    const MutexLock lock(mutex_);
    if (model_) return absl::OkStatus();
    ASSIGN_OR_RETURN(const ModelPackage package, library_.Find(entry_, !gpus_.empty()));
    ASSIGN_OR_RETURN(model_, load_(package, gpus_));
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    if (!signature().encoder || !input.intermediates.empty()) return model_(input);
    ASSIGN_OR_RETURN(const CallInput encoded, WithIntermediates(input, *signature().encoder));
    return model_(encoded);
  }

  const ModelLibrary& library_;
  ModelEntry entry_;
  decltype(ModelFunctionSpec::load) load_;
  Gpus gpus_;
  Mutex mutex_;
  LoadedModel model_;  // Prepare sets it once, under `mutex_`. Compute follows, and takes no lock.
};

}  // namespace

LoadedModel RowByRow(
    std::function<absl::StatusOr<Value>(const CallInput& input, std::size_t row)> compute) {
  return
      [compute = std::move(compute)](const CallInput& input) -> absl::StatusOr<std::vector<Value>> {
        std::vector<Value> values;
        for (std::size_t row = 0; row < input.size; ++row) {
          ASSIGN_OR_RETURN(values.emplace_back(), compute(input, row));
        }
        return values;
      };
}

fs::path PackageFolder(std::string_view source) {
  const std::vector<fs::path> folders = FoldersFor(source);
  const auto found = std::ranges::find_if(folders, ModelPackage::ExistsAt);
  return found == folders.end() ? folders.back() : *found;
}

bool RunsWithoutFetching(const ModelEntry& model, bool on_gpus) {
  if (!IsAccepted(model)) return false;
  const auto package = OpenPackage(PackageFolder(model.source), model.options);
  if (!package.ok() || package->version != model.version) return false;
  // A package from the hub is given the graph that its device lacks.
  return !model.source.starts_with(kHub) ||
         (on_gpus ? package->main_graph().runs_on_gpus() : package->main_graph().format == kOnnx);
}

absl::StatusOr<ModelSource> ParseModelSource(std::string_view text) {
  if (!text.starts_with(kHub)) {
    if (text.empty() || absl::StrContains(text, "://") || absl::StrContains(text, '\0')) {
      return QueryError("a model comes from 'hf://owner/name', 'openai://name', a file or a ",
                        "folder, not from '", Clean(text).name, "'");
    }
    std::error_code error;
    return ModelSource{fs::absolute(text, error).lexically_normal().string()};
  }
  std::string name;
  std::string variant;
  if (!RE2::FullMatch(text.substr(kHub.size()), R"((\w[\w.-]*/\w[\w.-]*)(:\w*)?)", &name,
                      &variant)) {
    return QueryError("a model on the hub is written 'hf://owner/name', not '", Clean(text).name,
                      "'");
  }
  absl::AsciiStrToLower(&variant);
  if (!RE2::FullMatch(variant, "|:int8|:bf16|:aoti"))
    return QueryError("a model's variant is :int8, :bf16 or :aoti, not ", variant);
  return ModelSource{absl::StrCat(kHub, name, variant)};
}

absl::StatusOr<ModelEntry> ModelLibrary::Choose(std::span<const ModelSource> sources) const {
  for (const ModelSource& model : sources) {
    const fs::path folder = PackageFolder(model.source);
    if (model.source.starts_with(kHub) && folder == FoldersFor(model.source).back()) continue;
    ASSIGN_OR_RETURN(const ModelPackage package, Open(model, folder, /*for_gpus=*/false));
    return Describe(model, package);
  }
  std::string reasons;
  for (const ModelSource& model : sources.subspan(CountPassedOver(sources))) {
    const absl::StatusOr<ModelPackage> package = OpenOrFetch(model);
    if (package.ok()) {
      const MutexLock lock(mutex_);
      for (const ModelSource& better : sources.first(&model - sources.data()))
        passed_over_.insert(better.source);
      return Describe(model, *package);
    }
    if (package.status().code() == kStopped) return package.status();
    absl::StrAppend(&reasons, reasons.empty() ? "" : "\n", package.status().message());
  }
  return FunctionError(reasons);
}

std::size_t ModelLibrary::CountPassedOver(std::span<const ModelSource> sources) const {
  const MutexLock lock(mutex_);
  std::size_t count = 0;
  while (count + 1 < sources.size() && passed_over_.contains(sources[count].source)) ++count;
  return count;
}

absl::StatusOr<ModelPackage> ModelLibrary::OpenOrFetch(const ModelSource& model) const {
  const fs::path folder = FoldersFor(model.source).back();
  if (!ModelPackage::ExistsAt(folder)) {
    RETURN_IF_ERROR(Export(model).status());
    return OpenPackage(folder, model.options);
  }
  ASSIGN_OR_RETURN(ModelPackage package, Open(model, folder, /*for_gpus=*/false));
  if (std::error_code error; !FindDefaultModel(model.source) || fs::exists(folder / kPassed, error))
    return package;
  // Release 0.1 fetched defaults without a check. One that cannot be checked here still serves.
  RETURN_IF_ERROR(UpdateOnce({model.source.substr(kHub.size()), package.revision, folder}));
  std::string failure;
  if (!std::getline(std::ifstream(folder.string() + kFailedSuffix), failure)) return package;
  return FunctionError("cannot use ", model.source, ": ", ToUtf8(failure));
}

absl::Status ModelLibrary::UpdateOnce(const ModelRequest& request) const {
  {
    const MutexLock lock(mutex_);
    if (!fetch_ || !asked_for_graphs_.emplace(request.folder, request.for_gpus).second)
      return absl::OkStatus();
  }
  const absl::Status status = Catching(kFunctionError, [&] { return fetch_(request); });
  return status.code() == kStopped ? status : absl::OkStatus();
}

absl::StatusOr<ModelPackage> ModelLibrary::Open(const ModelSource& model, const fs::path& folder,
                                                bool for_gpus) const {
  ASSIGN_OR_RETURN(ModelPackage package, OpenPackage(folder, model.options));
  if (!fetch_ || !model.source.starts_with(kHub) || folder != FoldersFor(model.source).back())
    return package;
  const std::string hub_id = model.source.substr(kHub.size());
  // Release 0.1 exported TorchScript alone. A variant stays in the format that it was made in.
  const bool lacks_graph = for_gpus ? !package.main_graph().runs_on_gpus()
                                    : package.graphs.begin()->second.format == kTorchScript &&
                                          !absl::StrContains(hub_id, ':');
  if (!lacks_graph) return package;
  RETURN_IF_ERROR(UpdateOnce({hub_id, package.revision, folder, for_gpus}));
  return OpenPackage(folder, model.options);  // After a failure, it runs as it is.
}

absl::StatusOr<fs::path> ModelLibrary::Export(const ModelSource& model) const {
  fs::path folder = FoldersFor(model.source).back();
  const ModelRequest request{model.source.substr(kHub.size()), RevisionToFetch(model), folder};
  absl::Status status = fetch_ ? Catching(kFunctionError, [&] { return fetch_(request); })
                               : FunctionError("only Python can fetch a model");
  // Another process may have exported it meanwhile.
  if (status.ok() || ModelPackage::ExistsAt(folder)) return folder;
  if (status.code() == kStopped) return status;
  return FunctionError(
      "cannot get ", model.source, ": ", status.message(), ". Its package belongs in ",
      folder.string(), ", or under that name in $VIVA_MODELS. `viva models pull ", request.hub_id,
      "` fills that folder; with no network here, run it elsewhere and copy the folder");
}

absl::StatusOr<ModelPackage> ModelLibrary::Find(const ModelEntry& model, bool for_gpus) const {
  if (std::error_code error;
      !model.source.starts_with(kHub) && absl::StrContains(model.source, kCalibratedInfix) &&
      !fs::is_regular_file(model.source, error) && !ModelPackage::ExistsAt(model.source)) {
    return FunctionError("the model ", model.name, " was calibrated into ", model.source,
                         ", which is not on this machine. Copy it there, or calibrate again with "
                         "CREATE OR REPLACE MODEL ",
                         model.name, " FROM '<its fp32 source>' WITH (calibrate => '<a table>')");
  }
  if (!IsAccepted(model)) {
    return FunctionError(
        "the model ", model.name, " is at ", model.source,
        ", which you have not accepted on this machine. A model can run code. If you "
        "trust it, run ACCEPT MODEL ",
        model.name);
  }
  if (model.source.starts_with(kHub)) RETURN_IF_ERROR(ParseModelSource(model.source).status());
  std::vector<fs::path> folders = FoldersFor(model.source);
  for (const fs::path& folder : folders) {
    if (!ModelPackage::ExistsAt(folder) && model.source.starts_with(kHub)) {
      if (&folder != &folders.back()) continue;
      RETURN_IF_ERROR(Export({model.source, model.revision}).status());
    }
    ASSIGN_OR_RETURN(ModelPackage package,
                     Open({model.source, model.revision, model.options}, folder, for_gpus));
    if (package.version == model.version) return package;
  }
  return FunctionError("the package in ", folders.back().string(),
                       " is not the one that this database knows as ", model.name,
                       ". Restore it, or accept the new one with CREATE OR REPLACE MODEL ",
                       model.name, " FROM '", model.source, "'");
}

LabelSetPtr ModelLibrary::LabelsOf(const ModelEntry& model) {
  const ModelTask* task = FindModelTask(model.task);
  if (!task || !task->has_labels || model.source.empty()) return nullptr;
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = labels_.try_emplace(model.version + model.name);
  if (!is_new) return entry->second;
  std::vector<std::string> names = model.labels;
  if (names.empty() && ModelPackage::ExistsAt(PackageFolder(model.source))) {
    const auto package = OpenPackage(PackageFolder(model.source), model.options);
    if (package.ok() && package->version == model.version) names = package->labels;
  }
  if (!names.empty())
    entry->second = std::make_shared<LabelSet>(LabelSet{model.name, {names.begin(), names.end()}});
  return entry->second;
}

std::shared_ptr<Function> ModelLibrary::FunctionFor(const ModelEntry& model,
                                                    const ModelFunctionSpec& spec) {
  const MutexLock lock(mutex_);
  std::shared_ptr<Function>& function =
      functions_[model.version + model.source + DeclarationOf(spec)];
  if (function) return function;
  const Gpus gpus = spec.uses_gpus && !model.needs_cpu ? gpus_ : Gpus();
  std::shared_ptr<Encoder> encoder;
  if (spec.load_encoder) {
    std::shared_ptr<Encoder>& shared = encoders_[model.version + model.source];
    if (!shared) shared = MakeModelEncoder(*this, model, spec, gpus);
    encoder = shared;
  }
  return function = std::make_shared<ModelFunction>(*this, model, spec, gpus, std::move(encoder));
}

}  // namespace viva
