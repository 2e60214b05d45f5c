#include "functions/models/phrase_search.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

#include "core/status.h"
#include "core/vectors.h"
#include "model/byte_resize.h"
#include "model/patches.h"
#include "model/phrase_detector.h"
#include "vision/image_frame.h"
#include "vision/phrase_boxes.h"
#include "vision/picture_query.h"

namespace viva {
namespace {

constexpr std::size_t kMostPhrasesACall = 10'000;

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
