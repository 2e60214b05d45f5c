#pragma once

#include <algorithm>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "model/package.h"

// Helpers for reading a manifest.json. All of them throw on a bad field.

namespace viva::manifest {

using Json = nlohmann::json;

inline constexpr int kMaxInputSide = 4096;
inline constexpr int kMaxDimensions = 4096;

// The part of a manifest that depends on its task.
struct TaskFields {
  std::any settings;  // Becomes ModelPackage::settings.
  std::vector<std::string> labels;
  // The names of the graphs and files that the package must hold.
  std::vector<std::string> graphs = {std::string(kMainGraph)};
  std::vector<std::string> files;
};

// How the manifests of one task are read.
struct Schema {
  std::vector<std::string_view> formats;  // The formats that the task's graphs may have.
  TaskFields (*read)(const Json& manifest) = nullptr;
};

// The JSON library reports by throwing, so the checks beside it do too.
void Require(bool condition, const auto&... message) {
  if (!condition) throw std::runtime_error(absl::StrCat(message...));
}

inline std::string OneOf(const Json& json, const char* key,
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

// Fields that several tasks have.
Preprocessing ReadPreprocessing(const Json& manifest);
FaceCrop ReadFaceCrop(const Json& manifest);
Scoring ReadScoring(const Json& manifest);
std::vector<std::string> ReadLabels(const Json& manifest);
void RequireDefaultThreshold(const Json& manifest);

}  // namespace viva::manifest
