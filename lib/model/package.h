#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "model/preprocess.h"

namespace viva {

inline constexpr std::string_view kDetectionTask = "detection";
inline constexpr std::string_view kClassificationTask = "classification";

// How a graph's logits become scores.
enum class Scoring : std::uint8_t {
  kSoftmax,  // A detector's last class then means "no object".
  kSigmoid,
};

// A folder with a graph and a manifest.json; docs/models.md describes it.
struct ModelPackage {
  static bool ExistsAt(const std::filesystem::path& folder);
  // Reads and checks the manifest, and hashes the graph.
  static absl::StatusOr<ModelPackage> Open(const std::filesystem::path& folder);

  std::filesystem::path graph;
  // Covers all that decides results: the weights, the manifest and our own pipeline.
  std::string version;
  std::string revision;
  std::string task;
  Preprocessing preprocessing;
  Scoring scoring = Scoring::kSoftmax;
  std::vector<std::string> labels;
  int batch_size = 1;
  // Results are kept down to this score. The best label of a classifier is kept whatever it scores.
  double score_floor = 0;
  // What is shown unless a call says otherwise. With none, it is the best result alone.
  std::optional<double> min_score;
};

}  // namespace viva
