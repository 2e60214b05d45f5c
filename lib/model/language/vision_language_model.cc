#include "model/language/vision_language_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <iterator>
#include <map>
#include <numeric>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/mutex.h"
#include "core/status.h"
#include "model/byte_resize.h"
#include "model/postprocess.h"

namespace viva {
namespace {

struct LoadedLanguageModels {
  Mutex mutex;
  std::map<std::string, std::weak_ptr<const LanguageModel>> by_version ABSL_GUARDED_BY(mutex);
};

// SmolVLM's processor rounds the short side down, and then up to an even number.
Size WithLongSideOf(int long_side, Size size) {
  const double shape = static_cast<double>(size.width) / size.height;
  const auto even = [](double side) { return std::max(1, (static_cast<int>(side) + 1) / 2 * 2); };
  return shape >= 1 ? Size{long_side, even(long_side / shape)}
                    : Size{even(long_side * shape), long_side};
}

char LetterOfChoice(std::size_t place) { return static_cast<char>('A' + place); }

// One line for each choice, such as "A. a helmet", from choice number `first` on and round again.
std::string LetteredChoices(std::span<const std::string> choices, std::size_t first) {
  std::string lines;
  for (std::size_t place = 0; place < choices.size(); ++place) {
    if (place > 0) lines += '\n';
    lines += LetterOfChoice(place);
    absl::StrAppend(&lines, ". ", choices[(first + place) % choices.size()]);
  }
  return lines;
}

}  // namespace

int VisionLanguageSettings::FloatsPerPicture() const {
  return static_cast<int>(std::ranges::count(picture, image)) * decoder.width;
}

absl::StatusOr<ImageTokenizer> ImageTokenizer::Load(const ModelPackage& package) {
  ImageTokenizer tokenizer;
  tokenizer.settings_ = package.SettingsAs<VisionLanguageSettings>();
  ASSIGN_OR_RETURN(tokenizer.graph_, LoadGraph(package.main_graph()));
  return tokenizer;
}

absl::StatusOr<std::string> ImageTokenizer::Encode(const Frame& frame) const {
  ASSIGN_OR_RETURN(Image image, frame.ToImage());
  const Preprocessing& how = settings_.preprocessing;
  // Preprocess is quicker, but its small differences move SmolVLM's probabilities by up to a tenth.
  if (settings_.first_long_side > 0) {
    const Size first = WithLongSideOf(settings_.first_long_side, {image.width, image.height});
    image = ResizeInBytes(image, first, how.filter);
  }
  image = ResizeInBytes(image, how.stretch, how.filter);
  const std::uint8_t* levels = image.rgb.get();
  std::vector<float> pixels(std::size_t{3} * image.width * image.height);
  for (std::size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = (static_cast<float>(levels[i]) / 255 - how.mean[i % 3]) / how.deviation[i % 3];
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   graph_->Run({TensorView::OfImage(pixels.data(), how.stretch)}));
  RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, settings_.FloatsPerPicture()}));
  const std::vector<float>& floats = outputs[0].values;
  return std::string(reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float));
}

absl::StatusOr<std::shared_ptr<const LanguageModel>> LanguageModel::Load(
    const ModelPackage& package) {
  static absl::NoDestructor<LoadedLanguageModels> loaded;
  LoadedLanguageModels& models = *loaded;
  const MutexLock lock(models.mutex);
  std::weak_ptr<const LanguageModel>& known = models.by_version[package.version];
  if (auto model = known.lock()) return model;
  const auto& settings = package.SettingsAs<VisionLanguageSettings>();
  ASSIGN_OR_RETURN(
      ByteLevelTokenizer tokenizer,
      ByteLevelTokenizer::Load(package.files.at("tokenizer"), settings.decoder.token_count));
  ASSIGN_OR_RETURN(GraphPtr graph, LoadGraph(package.graphs.at("decoder")));
  auto model =
      std::make_shared<const LanguageModel>(settings, std::move(tokenizer), std::move(graph));
  known = model;
  return model;
}

LanguageModel::LanguageModel(VisionLanguageSettings settings, ByteLevelTokenizer tokenizer,
                             GraphPtr graph)
    : settings_(std::move(settings)), tokenizer_(std::move(tokenizer)), graph_(std::move(graph)) {}

absl::StatusOr<std::vector<float>> LanguageModel::YesOrNo(
    Pictures pictures, std::string_view question, const std::atomic<bool>& cancelled) const {
  ASSIGN_OR_RETURN(CachedDecoder decoder, DecoderFor(pictures, cancelled));
  const std::string text =
      absl::StrReplaceAll(settings_.yes_or_no_prompt, {{"{question}", question}});
  ASSIGN_OR_RETURN(const std::vector<float> logits, decoder.LogitsAfter(Prompt(pictures, text)));
  return Scores(std::array{logits[settings_.yes], logits[settings_.no]}, Scoring::kSoftmax);
}

// A small model favours some letters, whatever they stand for. So each choice takes each letter in
// turn, and its logits are averaged.
absl::StatusOr<std::vector<float>> LanguageModel::Choose(Pictures pictures,
                                                         std::string_view question,
                                                         std::span<const std::string> choices,
                                                         const std::atomic<bool>& cancelled) const {
  ASSIGN_OR_RETURN(CachedDecoder decoder, DecoderFor(pictures, cancelled));
  std::vector<float> means(choices.size());
  for (std::size_t first = 0; first < choices.size(); ++first) {
    const std::string text = absl::StrReplaceAll(
        settings_.choices_prompt,
        {{"{question}", question}, {"{choices}", LetteredChoices(choices, first)}});
    ASSIGN_OR_RETURN(const std::vector<float> logits,
                     decoder.LogitsAfter(Prompt(pictures, text, settings_.before_letter)));
    for (std::size_t place = 0; place < choices.size(); ++place) {
      const std::vector<int> letter = tokenizer_.Encode(std::string{' ', LetterOfChoice(place)});
      if (letter.size() != 1) return FunctionError("its tokenizer lacks a token for each letter");
      means[(first + place) % choices.size()] +=
          logits[letter[0]] / static_cast<float>(choices.size());
    }
  }
  return Scores(means, Scoring::kSoftmax);
}

absl::StatusOr<std::string> LanguageModel::Reply(Pictures pictures, std::string_view prompt,
                                                 const std::atomic<bool>& cancelled) const {
  ASSIGN_OR_RETURN(CachedDecoder decoder, DecoderFor(pictures, cancelled));
  std::vector<int> text = Prompt(pictures, prompt);
  const std::size_t prompt_size = text.size();
  for (int i = 0; i < settings_.max_new_tokens; ++i) {
    ASSIGN_OR_RETURN(const std::vector<float> logits, decoder.LogitsAfter(text));
    const auto token = static_cast<int>(std::ranges::max_element(logits) - logits.begin());
    if (token == settings_.end) break;
    text.push_back(token);
  }
  return std::string(
      absl::StripAsciiWhitespace(tokenizer_.Decode(std::span(text).subspan(prompt_size))));
}

absl::StatusOr<CachedDecoder> LanguageModel::DecoderFor(Pictures pictures,
                                                        const std::atomic<bool>& cancelled) const {
  const std::size_t count = settings_.FloatsPerPicture();
  std::vector<float> floats(pictures.size() * count);
  for (std::size_t i = 0; i < pictures.size(); ++i) {
    if (!pictures[i] || pictures[i]->size() != count * sizeof(float))
      return FunctionError("a picture's image tokens do not have the size that the model takes");
    std::memcpy(&floats[i * count], pictures[i]->data(), pictures[i]->size());
  }
  return CachedDecoder(*graph_, settings_.decoder, std::move(floats), cancelled);
}

std::vector<int> LanguageModel::Prompt(Pictures pictures, std::string_view text,
                                       std::string_view reply) const {
  std::vector<int> tokens = settings_.before;
  const auto end = std::back_inserter(tokens);
  for (std::size_t i = 0; i < pictures.size(); ++i)
    std::ranges::replace_copy(settings_.picture, end, settings_.image, CachedDecoder::kImageToken);
  std::ranges::copy(tokenizer_.Encode(text), end);
  std::ranges::copy(settings_.after, end);
  std::ranges::copy(tokenizer_.Encode(reply), end);
  return tokens;
}

}  // namespace viva
