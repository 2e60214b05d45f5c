#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "files/file_manager.h"
#include "functions/model_library.h"
#include "functions/models.h"
#include "sql/statement.h"
#include "store/store.h"
#include "viva/options.h"

namespace viva {

// What each function's name stands for in one database: a user's function before a model, and a
// model before a built-in. Thread-safe.
class FunctionCatalog {
 public:
  // What a registry is for. To run a built-in, it must have a model, which may mean a download.
  enum class Use : std::uint8_t { kCheckTypes, kRun };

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

  // The tables that a statement scans, if they are known.
  using Scanned = std::optional<std::vector<const Table*>>;

  // These must not outlive `catalog`.
  Registry RegistryFor(const Catalog& catalog, Use use, const Scanned& scanned,
                       const ExampleEmbedder& examples);
  ModelContext ModelsFor(const Catalog& catalog, Use use, const Scanned& scanned = {});

  absl::Status Register(std::string_view name, FunctionDefinition definition);
  absl::Status Execute(const statement::DropFunction& drop);
  absl::Status Execute(const statement::CreateModel& create);
  absl::Status Execute(const statement::DropModel& drop);
  absl::Status Execute(const statement::SetModel& set);

 private:
  // The model that serves the built-in from now on, chosen and recorded if there is none yet.
  absl::StatusOr<ModelEntry> ChooseFor(const ModelBuiltin& builtin);
  // Removes the results of a registration that has ended, if its version was temporary.
  void DropTemporaryResults(const Function& ended);

  Store& store_;
  std::shared_ptr<FileManager> files_;
  const DatabaseOptions& options_;
  Gpus gpus_;
  ModelLibrary library_;
  std::mutex mutex_;
  NameMap<std::shared_ptr<Function>> registered_;
};

}  // namespace viva
