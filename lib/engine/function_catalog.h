#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/mutex.h"
#include "core/registry.h"
#include "files/file_manager.h"
#include "functions/models/model_library.h"
#include "functions/models/models.h"
#include "optimizer/statement_binder.h"
#include "store/store.h"
#include "viva/options.h"

namespace viva {

// The models and examples that one statement needs in order to run; see StatementBinder.
struct Prerequisites {
  struct MissingExample {
    std::string key;
    ExprPtr embedder;
    Value example;
  };

  std::map<const ModelBuiltin*, absl::StatusOr<ModelEntry>> models;
  std::map<std::string, absl::StatusOr<Example>> examples;
  // What binding has asked for and not found, in its order.
  std::vector<const ModelBuiltin*> missing_models;
  std::vector<MissingExample> missing_examples;
};

// Fails unless SQL can call a function of this name without quoting it.
absl::Status CheckFunctionName(std::string_view name);
// Whether a user's model of any task may take this built-in's name. So it is for the plain words
// that programs were free to use before they were built-ins.
bool YieldsToAnyModel(std::string_view builtin);
// The built-in that the model serves by its name and its task. Null for a model of the user's own.
const ModelBuiltin* BuiltinServedBy(const ModelEntry& model);
// Adds the model to the catalog, in place of any of its name.
absl::Status PutModel(const Catalog& catalog, ModelEntry model, CatalogEdit& edit);

// What each function's name stands for in one database: a user's function before a model, and a
// model before a built-in. Thread-safe.
class FunctionCatalog {
 public:
  FunctionCatalog(Store& store, std::shared_ptr<FileManager> files, const DatabaseOptions& options,
                  const Gpus& gpus)
      : store_(store),
        files_(std::move(files)),
        options_(options),
        gpus_(gpus),
        library_(options.fetch_model, gpus) {}
  FunctionCatalog(const FunctionCatalog&) = delete;
  FunctionCatalog& operator=(const FunctionCatalog&) = delete;
  ~FunctionCatalog();

  // The registry must not outlive `catalog` or `prerequisites`. Without prerequisites, the registry
  // serves only to check types.
  Registry RegistryFor(const Catalog& catalog, const ScannedTables& scanned = {},
                       Prerequisites* prerequisites = nullptr);

  // The model that serves the built-in from now on. If there is none yet, this chooses a default,
  // which may mean a download, and records it.
  absl::StatusOr<ModelEntry> ModelFor(const ModelBuiltin& builtin);
  ModelLibrary& library() { return library_; }

  absl::Status Register(std::string_view name, FunctionDefinition definition);
  // Lets go of this connection's function of that name, if it has one.
  void Unregister(const std::string& name);

 private:
  ModelContext ModelsFor(const Catalog& catalog, const ScannedTables& scanned,
                         Prerequisites* prerequisites);
  // Removes the results of a registration that has ended, if its version was temporary.
  void DropTemporaryResults(const Function& ended);

  Store& store_;
  std::shared_ptr<FileManager> files_;
  const DatabaseOptions& options_;
  Gpus gpus_;
  ModelLibrary library_;
  Mutex mutex_;
  NameMap<std::shared_ptr<Function>> registered_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
