#include "functions/models/phrase_search.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include <cmath>
#include <cstring>
#include <numeric>
#include "core/status.h"
#include "core/vectorized.h"
#include "core/vectors.h"
#include "model/patches.h"
#include "model/phrase_detector.h"
#include "vision/image_frame.h"
#include "vision/phrase_boxes.h"
#include "vision/picture_query.h"

namespace viva {
namespace {

constexpr std::size_t kMostPhrasesACall = 10'000;

// BEGIN
// The weights of each output along one axis, in fixed point.
struct FixedPointTaps {
  FixedPointTaps(int samples, int outputs, Filter filter) {
    const Axis axis{0, static_cast<double>(samples) / outputs, samples, filter};
    std::vector<std::vector<double>> exact(outputs);
    double largest = 0;
    for (int output = 0; output < outputs; ++output) {
      const Taps taps = axis.TapsOf(output);
      first.push_back(taps.first);
      std::vector<double>& own = exact[output];
      for (int sample = taps.first; sample < taps.end; ++sample) own.push_back(taps.Weight(sample));
      const double sum = std::reduce(own.begin(), own.end());
      for (double& weight : own) largest = std::max(largest, weight /= sum);
    }
    // There are as many bits as leave the largest weight within 16, with its sign.
    constexpr int kMostBits = 22;
    while (bits < kMostBits && std::lround(std::ldexp(largest, bits + 1)) <= INT16_MAX) ++bits;
    for (const std::vector<double>& own : exact) {
      std::vector<int>& fixed = weights.emplace_back();
      for (const double weight : own)
        fixed.push_back(static_cast<int>(std::lround(std::ldexp(weight, bits))));
    }
  }

  std::vector<int> first;
  std::vector<std::vector<int>> weights;
  int bits = 0;
};

// Each row of `out` is a blend of rows of `in`.
VIVA_VECTORIZED void BlendByteRows(const Image& in, const FixedPointTaps& taps, const Image& out) {
  const std::size_t length = std::size_t{3} * in.width;
  const int bits = taps.bits;
  std::vector<int> sums(length);
  for (int y = 0; y < out.height; ++y) {
    std::ranges::fill(sums, 1 << (bits - 1));
    const std::uint8_t* __restrict row = in.rgb.get() + taps.first[y] * length;
    int* __restrict sum = sums.data();
    for (const int weight : taps.weights[y]) {
      for (std::size_t i = 0; i < length; ++i) sum[i] += weight * row[i];
      row += length;
    }
    std::uint8_t* __restrict blended = out.rgb.get() + y * length;
    for (std::size_t i = 0; i < length; ++i) blended[i] = std::clamp(sum[i] >> bits, 0, 255);
  }
}

Image WithHeight(const Image& image, int height, Filter filter) {
  Image resized = BlankImage({image.width, height});
  BlendByteRows(image, FixedPointTaps(image.height, height, filter), resized);
  return resized;
}

Image TransposedImage(const Image& image) {
  Image turned = BlankImage({image.height, image.width});
  const std::size_t width = image.width;
  const std::size_t height = image.height;
  for (std::size_t x = 0; x < width; ++x) {
    for (std::size_t y = 0; y < height; ++y)
      std::memcpy(turned.rgb.get() + 3 * (x * height + y), image.rgb.get() + 3 * (y * width + x),
                  3);
  }
  return turned;
}

Image ResizeInBytes(const Image& image, Size size, Filter filter) {
  const Image across = TransposedImage(WithHeight(TransposedImage(image), size.width, filter));
  return WithHeight(across, size.height, filter);
}
// END

std::vector<Detection> ThingsScoring(const Patches& patches, std::span<const float> scores,
                                     std::string_view label, double floor) {
  std::vector<Detection> found;
  for (std::size_t patch = 0; patch < patches.size(); ++patch) {
    if (scores[patch] >= floor) found.push_back({"", scores[patch], patches.BoxAt(patch)});
  }
  found = OneBoxForEachThing(std::move(found));
  for (Detection& each : found) each.label = label;
  return found;
}

std::vector<std::string_view> PhrasesAt(const Column& given, std::size_t row) {
  if (!given.type().is_list()) return {given.Text(row)};
  const std::vector<std::uint32_t>& offsets = given.data().offsets;
  std::vector<std::string_view> phrases;
  for (std::uint32_t i = offsets[row]; i < offsets[row + 1]; ++i) {
    if (!given.child(0).IsNull(i)) phrases.push_back(given.child(0).Text(i));
  }
  SortDistinct(phrases);
  return phrases;
}

absl::StatusOr<Value> SearchRow(PhraseEncoder& encoder, double floor, const CallInput& input,
                                std::size_t row) {
  ASSIGN_OR_RETURN(const Patches patches, Patches::Of(*input.intermediates[row][0]));
  const Column& example = input.arguments[2];
  if (!example.IsNull(row)) {
    const std::span<const double> numbers = NumbersAt(example, row);
    if (numbers.size() != patches.dimensions())
      return MixedVectors(numbers.size(), patches.dimensions());
    const std::vector<float> query(numbers.begin(), numbers.end());
    return ThingsScoring(patches, ScoresForPicture(patches, query), input.arguments[1].Text(row),
                         floor);
  }
  const std::vector<std::string_view> phrases = PhrasesAt(input.arguments[1], row);
  RETURN_IF_ERROR(CheckPhraseCount(phrases.size()));
  std::vector<Detection> found;
  for (const std::string_view phrase : phrases) {
    if (input.cancelled) return Stopped();
    if (IsBlankPhrase(phrase)) continue;
    ASSIGN_OR_RETURN(const std::vector<float> vector, encoder.Encode(phrase));
    if (vector.size() != patches.dimensions())
      return MixedVectors(vector.size(), patches.dimensions());
    std::ranges::move(ThingsScoring(patches, patches.Scores(vector), phrase, floor),
                      std::back_inserter(found));
  }
  return OnePhraseForEachThing(std::move(found));
}

absl::StatusOr<LoadedModel> LoadPhraseSearch(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const std::shared_ptr<PhraseEncoder> encoder, PhraseEncoder::Load(package));
  return RowByRow([encoder, floor = package.score_floor](const CallInput& input, std::size_t row) {
    return SearchRow(*encoder, floor, input, row);
  });
}

absl::StatusOr<LoadedEncoder> LoadPatchEncoder(const ModelPackage& package, const Gpus& gpus) {
  ASSIGN_OR_RETURN(const PatchEncoder encoder, PatchEncoder::Load(package, gpus));
  // A GPU resizes a frame where it was decoded, which is several times as fast.
  if (!gpus.empty()) return [encoder](const Frame& frame) { return encoder.Encode(frame); };
  // Rounding the pixels in another way than transformers does moves a score by up to 0.07.
  return [encoder](const Frame& frame) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(const Image image, frame.ToImage());
    const Preprocessing& how = encoder.preprocessing();
    return encoder.Encode(*FrameOf(ResizeInBytes(image, how.stretch, how.filter)));
  };
}

absl::StatusOr<LoadedModel> LoadPictureQuery(const ModelPackage& package, const Gpus& gpus) {
  ASSIGN_OR_RETURN(const PatchEncoder encoder, PatchEncoder::Load(package, gpus));
  return RowByRow([encoder](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(std::vector<float> query, QueryOfPicture(*input.frames[row], encoder));
    return query;
  });
}

}  // namespace

ModelFunctionSpec PhraseSearchSpec() {
  return {
      .parameters = {{"image", Type::Image()}, {"phrases"}, {"example", Type::Vector(), Value()}},
      .returns = Type::Detections(),
      .load = LoadPhraseSearch,
      .uses_gpus = true,
      .load_encoder = LoadPatchEncoder};
}

ModelFunctionSpec PictureQuerySpec() {
  return {.parameters = {{"picture", Type::Image()}},
          .returns = Type::Vector(),
          .load = LoadPictureQuery};
}

bool IsBlankPhrase(std::string_view phrase) {
  static const RE2 kBlank(R"([\s\v\x{85}\pZ]*)");
  return RE2::FullMatch(phrase, kBlank);
}

absl::Status CheckPhraseCount(std::size_t count) {
  if (count <= kMostPhrasesACall) return absl::OkStatus();
  return QueryError("a list may have at most ", kMostPhrasesACall, " phrases, and this one has ",
                    count);
}

}  // namespace viva
