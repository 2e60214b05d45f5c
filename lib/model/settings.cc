#include "model/settings.h"

#include "model/manifest.h"

namespace viva::manifest {
namespace {

constexpr int kMaxInputSide = 4096;
constexpr int kMaxDimensions = 4096;

// Queries name these, so they are the same whichever model serves.
constexpr auto kEmotions = std::to_array<std::string_view>(
    {"angry", "disgust", "fearful", "happy", "neutral", "sad", "surprised"});

Size ReadSize(const Json& json) {
  return {InRange(json, "width", 1, kMaxInputSide), InRange(json, "height", 1, kMaxInputSide)};
}

std::array<float, 3> ReadDeviation(const Json& json) {
  const std::array<float, 3> deviation = json.at("std");
  Require(std::ranges::min(deviation) > 0, "std must be positive");
  return deviation;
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
  how.filter = OneOf(json, "filter", {"bilinear", "bicubic"}) == "bicubic" ? Filter::kBicubic
                                                                           : Filter::kBilinear;
  how.mean = json.at("mean");
  how.deviation = ReadDeviation(json);
  return how;
}

FaceCrop ReadFaceCrop(const Json& json) {
  FaceCrop crop{
      .size = ReadSize(json.at("crop")), .mean = json.at("mean"), .deviation = ReadDeviation(json)};
  Require(json.contains("landmarks") != json.contains("box_scale"),
          "preprocessing needs either landmarks or box_scale");
  if (json.contains("box_scale")) {
    crop.box_scale = InRange(json, "box_scale", 0.1, 10.0);
    return crop;
  }
  Require(json["landmarks"].size() == Landmarks().size(), "landmarks must be five points");
  const Landmarks& points = crop.landmarks.emplace(json["landmarks"].get<Landmarks>());
  for (const auto& [x, y] : points) {
    Require(x >= 0 && x <= crop.size.width && y >= 0 && y <= crop.size.height,
            "landmarks must lie within the crop");
  }
  Require(points[0][0] < points[1][0], "landmarks must begin with the eye on the left");
  return crop;
}

Scoring ReadScoring(const Json& manifest) {
  return OneOf(manifest, "scoring", {"softmax", "sigmoid"}) == "sigmoid" ? Scoring::kSigmoid
                                                                         : Scoring::kSoftmax;
}

std::vector<std::string> ReadLabels(const Json& manifest) {
  std::vector<std::string> labels = manifest.at("labels");
  Require(!labels.empty(), "it has no labels");
  return labels;
}

void RequireDefaultThreshold(const Json& manifest) {
  Require(manifest.at("thresholds").contains("default"), "thresholds needs a default");
}

}  // namespace

TaskSettings ReadImageSettings(const Json& manifest) {
  std::vector<std::string> labels = ReadLabels(manifest);
  const bool detects = manifest.at("task").get<std::string>() == kDetectionTask;
  const Readout readout{detects ? Readout::Kind::kObjects : Readout::Kind::kClasses,
                        ReadScoring(manifest), static_cast<int>(labels.size())};
  return ImageSettings{ReadPreprocessing(manifest.at("preprocessing")), readout, std::move(labels)};
}

TaskSettings ReadFaceDetectorSettings(const Json& manifest) {
  RequireDefaultThreshold(manifest);
  InRange(manifest.at("thresholds"), "floor", 0.1, 1.0);  // Lower, and every frame is full of them.
  return FaceDetectorSettings{
      InRange(manifest.at("preprocessing"), "max_long_side", 32, kMaxInputSide),
      InRange(manifest, "max_overlap", 0.0, 1.0)};
}

TaskSettings ReadFaceRecognizerSettings(const Json& manifest) {
  RequireDefaultThreshold(manifest);
  return FaceRecognizerSettings{ReadFaceCrop(manifest.at("preprocessing")),
                                InRange(manifest, "dimensions", 1, kMaxDimensions)};
}

TaskSettings ReadEmotionSettings(const Json& manifest) {
  EmotionSettings settings{ReadFaceCrop(manifest.at("preprocessing")), ReadScoring(manifest),
                           ReadLabels(manifest)};
  for (const std::string& label : settings.labels) {
    Require(std::ranges::count(kEmotions, label) != 0, "labels must be among ",
            absl::StrJoin(kEmotions, ", "), ", and \"", label, "\" is not");
  }
  return settings;
}

TaskSettings ReadEmbeddingSettings(const Json& manifest) {
  return ImageSettings{
      ReadPreprocessing(manifest.at("preprocessing")),
      {Readout::Kind::kVector, {}, InRange(manifest, "dimensions", 1, kMaxDimensions)}};
}

TaskSettings ReadTextFinderSettings(const Json& manifest) {
  return TextFinderSettings{
      InRange(manifest.at("preprocessing"), "max_long_side", 32, kMaxInputSide),
      InRange(manifest, "pixel_threshold", 0.0, 1.0), InRange(manifest, "growth", 0.0, 10.0)};
}

TaskSettings ReadTextReaderSettings(const Json& manifest) {
  const Json& preprocessing = manifest.at("preprocessing");
  return TextReaderSettings{InRange(preprocessing, "height", 8, 256),
                            InRange(preprocessing, "min_width", 8, kMaxInputSide),
                            ReadLabels(manifest)};
}

TaskSettings ReadSpeechSettings(const Json& manifest) {
  const Json& tokens = manifest.at("tokens");
  const int count = InRange(tokens, "count", 2, 1 << 20);
  const auto one = [&](const char* key) { return InRange(tokens, key, 0, count - 1); };
  const auto several = [&](const char* key) {
    std::vector<int> list;
    for (const Json& token : tokens.value(key, Json::array()))
      list.push_back(InRange({{key, token}}, key, 0, count - 1));
    return list;
  };
  SpeechSettings settings{.mel_bands = InRange(manifest, "mel_bands", 1, 256),
                          .max_tokens = InRange(manifest, "max_tokens", 8, 4096),
                          .token_count = count,
                          .start = one("start"),
                          .end = one("end"),
                          .no_speech = one("no_speech"),
                          .first_time = one("first_time"),
                          .never = several("never"),
                          .languages = several("languages")};
  if (!settings.languages.empty()) settings.transcribe = one("transcribe");
  Require(settings.end < settings.first_time, "end must come before first_time");
  return settings;
}

}  // namespace viva::manifest
