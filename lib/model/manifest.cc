#include "model/manifest.h"

namespace viva::manifest {
namespace {

Size ReadSize(const Json& json) {
  return {InRange(json, "width", 1, kMaxInputSide), InRange(json, "height", 1, kMaxInputSide)};
}

std::array<float, 3> ReadDeviation(const Json& json) {
  const std::array<float, 3> deviation = json.at("std");
  Require(std::ranges::min(deviation) > 0, "std must be positive");
  return deviation;
}

}  // namespace

Preprocessing ReadPreprocessing(const Json& manifest) {
  const Json& json = manifest.at("preprocessing");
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
  const std::string filter = OneOf(json, "filter", {"bilinear", "bicubic", "lanczos"});
  if (filter == "bicubic") how.filter = Filter::kBicubic;
  if (filter == "lanczos") how.filter = Filter::kLanczos;
  how.mean = json.at("mean");
  how.deviation = ReadDeviation(json);
  return how;
}

FaceCrop ReadFaceCrop(const Json& manifest) {
  const Json& json = manifest.at("preprocessing");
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

}  // namespace viva::manifest
