#include "model/phrase_detector.h"

#include <re2/re2.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"
#include "core/vectors.h"
#include "model/patches.h"
#include "model/postprocess.h"

namespace viva {
namespace {

constexpr int kMostPatches = 10'000;
constexpr std::size_t kMostPhrasesRemembered = 20'000;

struct PhraseDetectorSettings {
  Pipeline pipeline;  // Its vector has the numbers of all patches, end to end.
  int dimensions = 0;
};

// OWL-ViT was trained on nouns with an article, and gives a bare one about half the score.
std::string WithArticle(std::string_view phrase) {
  static const RE2 kDeterminer(
      R"((?i)(an?|the|some|any|this|that|these|those|one|two|three|many|several)\s)", RE2::Latin1);
  phrase = absl::StripLeadingAsciiWhitespace(phrase);
  absl::string_view rest = phrase;
  if (phrase.empty() || !absl::ascii_isalpha(phrase[0]) || RE2::Consume(&rest, kDeterminer))
    return std::string(phrase);
  return absl::StrCat(absl::StrContains("aeiouAEIOU", phrase[0]) ? "an " : "a ", phrase);
}

}  // namespace

manifest::TaskFields ReadPhraseDetectorManifest(const manifest::Json& json) {
  manifest::RequireDefaultThreshold(json);
  const int dimensions = manifest::InRange(json, "dimensions", 1, manifest::kMaxDimensions);
  const int patches = manifest::InRange(json, "patches", 1, kMostPatches);
  const Preprocessing preprocessing = manifest::ReadPreprocessing(json);
  manifest::Require(preprocessing.stretch.width > 0 && preprocessing.crop.width == 0,
                    "preprocessing must stretch the whole image to one size");
  const Readout readout{.kind = Readout::Kind::kVector,
                        .width = patches * (dimensions + Patches::kOtherNumbers)};
  return {.settings = PhraseDetectorSettings{{preprocessing, readout}, dimensions},
          .graphs = {std::string(kMainGraph), "text"},
          .files = {"tokenizer"}};
}

absl::StatusOr<PatchEncoder> PatchEncoder::Load(const ModelPackage& package, const Gpus& gpus) {
  const auto& settings = package.SettingsAs<PhraseDetectorSettings>();
  ModelPackage image_half = package;
  image_half.settings = settings.pipeline;
  PatchEncoder encoder;
  encoder.preprocessing_ = settings.pipeline.preprocessing;
  encoder.dimensions_ = settings.dimensions;
  ASSIGN_OR_RETURN(encoder.model_, ImageModel::Load(image_half, gpus));
  return encoder;
}

absl::StatusOr<std::string> PatchEncoder::Encode(const Frame& frame) const {
  const FramePtr borrowed(FramePtr(), &frame);
  ASSIGN_OR_RETURN(const std::vector<Prediction> predictions, model_.Predict({&borrowed, 1}));
  return Patches::Pack(predictions[0].vector, dimensions_);
}

absl::StatusOr<std::shared_ptr<PhraseEncoder>> PhraseEncoder::Load(const ModelPackage& package) {
  ASSIGN_OR_RETURN(ClipTokenizer tokenizer, ClipTokenizer::Load(package.files.at("tokenizer")));
  return std::make_shared<PhraseEncoder>(std::move(tokenizer), package.graphs.at("text"),
                                         package.SettingsAs<PhraseDetectorSettings>().dimensions);
}

PhraseEncoder::PhraseEncoder(ClipTokenizer tokenizer, GraphFile file, int dimensions)
    : tokenizer_(std::move(tokenizer)), file_(std::move(file)), dimensions_(dimensions) {}

absl::StatusOr<std::vector<float>> PhraseEncoder::Encode(std::string_view phrase) {
  std::vector<int> tokens = tokenizer_.Encode(WithArticle(phrase));
  const MutexLock lock(mutex_);
  if (const auto known = by_tokens_.find(tokens); known != by_tokens_.end()) return known->second;
  if (!graph_) {
    ASSIGN_OR_RETURN(graph_, LoadGraph(file_));
  }
  const Tensor ids{{1, std::ssize(tokens)}, {tokens.begin(), tokens.end()}};
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, graph_->Run({ids.view()}));
  RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, dimensions_}));
  if (by_tokens_.size() == kMostPhrasesRemembered) by_tokens_.clear();
  return by_tokens_[std::move(tokens)] = Unit(outputs[0].values);
}

}  // namespace viva
