#pragma once

#include <string_view>
#include <vector>

#include "core/status.h"
#include "functions/models/models.h"
#include "model/manifest.h"

namespace viva {

// One kind of model, such as detection or speech. Each is a file in tasks/.
struct ModelTask {
  std::string_view name;  // As manifests and the catalog spell it.
  manifest::Schema schema;
  ModelFunctionSpec function;
  // Further functions that a cluster's worker may be asked to run. Their last parameters' names
  // tell them apart.
  std::vector<ModelFunctionSpec> other_functions{};
  // Binds a call of the SQL function that a model of this task serves.
  absl::StatusOr<ExprPtr> (*bind)(const ModelEntry& model, CallSite site,
                                  const ModelContext& context) = nullptr;
  bool has_labels = false;  // Queries are then checked against the package's labels.
  std::string_view builtin;
  std::vector<std::string_view> other_builtins{};  // They have the same defaults.
  std::vector<ModelSource> default_models;         // For the built-in, best first.
};

// Call this to initialise a constant in the task's file. Listings show tasks in the order of
// `position`. `describe` is called at the first use of any task, after static initialisation.
bool RegisterModelTask(int position, ModelTask (*describe)());

// Null if no task has this name.
const ModelTask* FindModelTask(std::string_view name);

// ModelPackage::Open, for a package of any registered task.
absl::StatusOr<ModelPackage> OpenPackage(const std::filesystem::path& path,
                                         const std::string& options);

}  // namespace viva
