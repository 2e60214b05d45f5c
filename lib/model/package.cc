#include "model/package.h"

#include <algorithm>
#include <fstream>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "absl/strings/str_join.h"
#include "core/digest.h"
#include "core/status.h"

namespace viva {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr const char* kManifest = "manifest.json";
constexpr int kManifestFormat = 1;
constexpr int kMaxInputSide = 4096;

// The JSON library reports by throwing, so the checks beside it do too.
void Require(bool condition, const auto&... message) {
  if (!condition) throw std::runtime_error(absl::StrCat(message...));
}

std::string OneOf(const Json& json, const char* key,
                  std::initializer_list<std::string_view> choices) {
  std::string choice = json.at(key);
  Require(std::ranges::count(choices, choice) != 0, key, " must be ",
          absl::StrJoin(choices, " or "), ", not \"", choice, "\"");
  return choice;
}

template <typename T>
T InRange(const Json& json, const char* key, T low, T high) {
  const double number = json.at(key);
  Require(number >= low && number <= high, key, " must lie between ", low, " and ", high);
  return static_cast<T>(number);
}

Size ReadSize(const Json& json) {
  return {InRange(json, "width", 1, kMaxInputSide), InRange(json, "height", 1, kMaxInputSide)};
}

Preprocessing ReadPreprocessing(const Json& json) {
  Preprocessing how;
  const Json& resize = json.at("resize");
  if (json.contains("crop")) how.crop = ReadSize(json["crop"]);
  if (!resize.contains("short_side")) {
    how.stretch = ReadSize(resize);
  } else {
    how.short_side = InRange(resize, "short_side", 1, kMaxInputSide);
    // Without a crop, only this keeps a very wide frame from making a huge input.
    if (how.crop.width == 0)
      how.max_long_side = InRange(resize, "max_long_side", how.short_side, kMaxInputSide);
  }
  const Size least = how.Resized({1, 1});
  Require(how.crop.width <= least.width && how.crop.height <= least.height,
          "crop is larger than resize");
  how.filter = OneOf(json, "filter", {"bilinear", "bicubic"}) == "bicubic"
                   ? Preprocessing::Filter::kBicubic
                   : Preprocessing::Filter::kBilinear;
  how.mean = json.at("mean");
  how.deviation = json.at("std");
  Require(std::ranges::min(how.deviation) > 0, "std must be positive");
  return how;
}

std::string HashFile(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Require(fs::is_regular_file(path) && file.good(), "its graph ", path.string(), " cannot be read");
  Hasher hasher;
  std::string block(1 << 20, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    hasher.AddBytes({block.data(), static_cast<std::size_t>(file.gcount())});
  }
  return hasher.FinishHex();
}

ModelPackage Read(const fs::path& folder) {
  Json manifest = Json::parse(std::ifstream(folder / kManifest));
  Require(manifest.at("format") == kManifestFormat, "its format is ", manifest["format"].dump(),
          ", and this VIVA reads format ", kManifestFormat);
  const Json graph = manifest.at("graphs").at("main");
  OneOf(graph, "format", {"torchscript"});
  OneOf(manifest, "precision", {"fp32"});
  const Json& thresholds = manifest.at("thresholds");
  ModelPackage package{.graph = folder / graph.at("file").get<std::string>(),
                       .revision = manifest.value("revision", ""),
                       .task = OneOf(manifest, "task", {kDetectionTask, kClassificationTask}),
                       .preprocessing = ReadPreprocessing(manifest.at("preprocessing")),
                       .scoring = OneOf(manifest, "scoring", {"softmax", "sigmoid"}) == "sigmoid"
                                      ? Scoring::kSigmoid
                                      : Scoring::kSoftmax,
                       .labels = manifest.at("labels"),
                       .batch_size = InRange(manifest, "batch_size", 1, 256),
                       .score_floor = InRange(thresholds, "floor", 0.0, 1.0)};
  if (thresholds.contains("default"))
    package.min_score = InRange(thresholds, "default", package.score_floor, 1.0);
  Require(!package.labels.empty(), "it has no labels");

  // Two exports of the same weights differ byte for byte. So while the graph is the one that the
  // manifest describes, the hash of its source weights stands for it.
  const std::string file_hash = HashFile(package.graph);
  const std::string weights =
      graph.value("sha256", "") == file_hash ? graph.value("weights_sha256", file_hash) : file_hash;
  for (const char* no_effect_on_results :
       {"graphs", "batch_size", "source", "revision", "licence"}) {
    manifest.erase(no_effect_on_results);
  }
  package.version =
      Hasher().Add(weights).Add(manifest.dump()).Add(kPipelineVersion).FinishHex().substr(0, 32);
  return package;
}

}  // namespace

bool ModelPackage::ExistsAt(const fs::path& folder) {
  std::error_code error;
  return fs::is_regular_file(folder / kManifest, error);
}

absl::StatusOr<ModelPackage> ModelPackage::Open(const fs::path& folder) {
  if (!ExistsAt(folder))
    return FunctionError(folder.string(), " is no model package: it has no ", kManifest);
  auto package =
      Catching(kFunctionError, [&]() -> absl::StatusOr<ModelPackage> { return Read(folder); });
  RETURN_IF_ERROR(
      Prefixed(package.status(), "cannot use the model package ", folder.string(), ": "));
  return package;
}

}  // namespace viva
