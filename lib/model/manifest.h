#pragma once

#include <algorithm>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "model/settings.h"

// Reading a manifest.json, for this layer alone.

namespace viva::manifest {

using Json = nlohmann::json;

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

// Each reads and checks the fields of one task.
TaskSettings ReadImageSettings(const Json& manifest);
TaskSettings ReadFaceDetectorSettings(const Json& manifest);
TaskSettings ReadFaceRecognizerSettings(const Json& manifest);
TaskSettings ReadEmotionSettings(const Json& manifest);
TaskSettings ReadSpeechSettings(const Json& manifest);
TaskSettings ReadEmbeddingSettings(const Json& manifest);
TaskSettings ReadTextFinderSettings(const Json& manifest);
TaskSettings ReadTextReaderSettings(const Json& manifest);

}  // namespace viva::manifest
