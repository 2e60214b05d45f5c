#pragma once

#include <any>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/backend.h"

namespace viva {

namespace manifest {
struct Schema;
}

// The name of a package's graph, where it has only one.
inline constexpr std::string_view kMainGraph = "main";

// A folder with graphs, other files and a manifest.json; docs/models.md describes it.
struct ModelPackage {
  // Returns the schema of the task that a manifest names, or throws.
  using SchemaFor = const manifest::Schema& (*)(std::string_view task);

  static bool ExistsAt(const std::filesystem::path& folder);
  // Reads and checks the manifest, and hashes the files. The path may also be that of a model in
  // one file, with the options that WriteModelOptions gave.
  static absl::StatusOr<ModelPackage> Open(const std::filesystem::path& folder,
                                           const std::string& options, SchemaFor schema_for);

  const GraphFile& main_graph() const { return graphs.at(std::string(kMainGraph)); }
  template <typename T>
  const T& SettingsAs() const {
    return std::any_cast<const T&>(settings);
  }

  // By name: exactly those that the task needs.
  std::map<std::string, GraphFile> graphs;
  std::map<std::string, std::filesystem::path> files;
  // Covers all that decides results: the weights, the files, the manifest and our own pipeline.
  std::string version;
  std::string revision;
  std::string source{};  // What the manifest says that it was exported from.
  std::string task;
  std::any settings;  // What the task's schema read, or ModelFileSettings.
  std::vector<std::string> labels;
  int batch_size = 1;
  bool needs_cpu = false;  // A graph is quantised or compiled.
  // Results are kept down to this score. The best label of a classifier is kept whatever it scores.
  double score_floor = 0;
  // What is shown unless a call says otherwise. With none, it is the best result alone.
  std::optional<double> min_score;
};

}  // namespace viva
