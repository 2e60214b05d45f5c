#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "model/settings.h"

namespace viva {

// The name of a package's graph, where it has only one.
inline constexpr std::string_view kMainGraph = "main";

struct Graph {
  enum class Format : std::uint8_t { kTorchScript, kOnnx, kAotInductor };

  std::filesystem::path file;
  Format format = Format::kTorchScript;
  std::string input;         // Its name, for an ONNX graph that lists its weights as inputs too.
  std::string compiled_for;  // The PyTorch, processor and input that AOTInductor's code needs.
};

// A folder with graphs, other files and a manifest.json; docs/models.md describes it.
struct ModelPackage {
  static bool ExistsAt(const std::filesystem::path& folder);
  // Reads and checks the manifest, and hashes the files. The path may also be that of a model in
  // one file, with the options that WriteModelOptions gave.
  static absl::StatusOr<ModelPackage> Open(const std::filesystem::path& folder,
                                           const std::string& options = "");

  const Graph& main_graph() const { return graphs.at(std::string(kMainGraph)); }

  // By name: exactly those that the task needs.
  std::map<std::string, Graph> graphs;
  std::map<std::string, std::filesystem::path> files;
  // Covers all that decides results: the weights, the files, the manifest and our own pipeline.
  std::string version;
  std::string revision;
  std::string task;
  TaskSettings settings;
  int batch_size = 1;
  bool needs_cpu = false;  // Its graph is quantised or compiled.
  // Results are kept down to this score. The best label of a classifier is kept whatever it scores.
  double score_floor = 0;
  // What is shown unless a call says otherwise. With none, it is the best result alone.
  std::optional<double> min_score;
};

}  // namespace viva
