#include "model/language/vision_language_model.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/mutex.h"
#include "core/status.h"
#include "model/language/answer_scores.h"

namespace viva {
namespace {

struct LoadedLanguageModels {
  Mutex mutex;
  std::map<std::string, std::weak_ptr<const LanguageModel>> by_version ABSL_GUARDED_BY(mutex);
};

// A reply begins with a space, and mostly with a capital letter.
AnswerSpellings SpellingsOfChoice(std::string_view choice, const ByteLevelTokenizer& tokenizer) {
  std::string text = absl::StrCat(" ", absl::StripAsciiWhitespace(choice));
  AnswerSpellings spellings = {tokenizer.Encode(text)};
  if (absl::ascii_islower(text[1])) {
    text[1] = absl::ascii_toupper(text[1]);
    spellings.push_back(tokenizer.Encode(text));
  }
  return spellings;
}

}  // namespace

int VisionLanguageSettings::FloatsPerPicture() const {
  return static_cast<int>(std::ranges::count(picture, image)) * decoder.width;
}

absl::StatusOr<ImageTokenizer> ImageTokenizer::Load(const ModelPackage& package) {
  const auto& settings = package.SettingsAs<VisionLanguageSettings>();
  ImageTokenizer tokenizer;
  tokenizer.pipeline_ = {settings.preprocessing,
                         {.kind = Readout::Kind::kVector, .width = settings.FloatsPerPicture()}};
  ASSIGN_OR_RETURN(tokenizer.graph_, LoadGraph(package.main_graph()));
  return tokenizer;
}

absl::StatusOr<std::string> ImageTokenizer::Encode(const Frame& frame) const {
  ASSIGN_OR_RETURN(Planes planes, frame.ToPlanes());
  const Picture picture{std::move(planes), SizeOf(frame)};
  ASSIGN_OR_RETURN(const std::vector<Prediction> made, graph_->Predict({&picture, 1}, pipeline_));
  const std::vector<float>& floats = made[0].vector;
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
  ASSIGN_OR_RETURN(GraphPtr decoder, LoadGraph(package.graphs.at("decoder")));
  auto model =
      std::make_shared<const LanguageModel>(settings, std::move(tokenizer), std::move(decoder));
  known = model;
  return model;
}

LanguageModel::LanguageModel(VisionLanguageSettings settings, ByteLevelTokenizer tokenizer,
                             GraphPtr decoder)
    : settings_(std::move(settings)),
      tokenizer_(std::move(tokenizer)),
      decoder_(std::move(decoder)) {}

absl::StatusOr<std::vector<double>> LanguageModel::Choose(
    Pictures pictures, std::string_view question, std::span<const std::string> choices,
    const std::atomic<bool>& cancelled) const {
  std::vector<AnswerSpellings> answers;
  for (const std::string& choice : choices)
    answers.push_back(SpellingsOfChoice(choice, tokenizer_));
  if (choices.empty()) {
    for (const int token : {settings_.yes, settings_.no})
      answers.emplace_back(1, std::vector{token});
  }
  const std::string text =
      absl::StrReplaceAll(choices.empty() ? settings_.yes_or_no_prompt : settings_.choices_prompt,
                          {{"{question}", absl::StripAsciiWhitespace(question)},
                           {"{choices}", absl::StrJoin(choices, ", ")}});
  ASSIGN_OR_RETURN(const std::vector<float> image_tokens, ImageTokensOf(pictures));
  TokenTree tree(*decoder_, settings_.decoder, cancelled);
  return ScoreAnswers(tree, AddPrompt(tree, image_tokens, text), answers);
}

absl::StatusOr<std::string> LanguageModel::Reply(Pictures pictures, std::string_view prompt,
                                                 const std::atomic<bool>& cancelled) const {
  ASSIGN_OR_RETURN(const std::vector<float> image_tokens, ImageTokensOf(pictures));
  TokenTree tree(*decoder_, settings_.decoder, cancelled);
  TokenTree::Node last = AddPrompt(tree, image_tokens, prompt);
  std::vector<int> reply;
  while (std::ssize(reply) < settings_.max_new_tokens) {
    int token = settings_.end;
    RETURN_IF_ERROR(tree.Run(last, [&](TokenTree::Node, std::span<const float> logits) {
      token = static_cast<int>(std::ranges::max_element(logits) - logits.begin());
    }));
    if (token == settings_.end) break;
    reply.push_back(token);
    last = tree.Add(last, token);
  }
  return std::string(absl::StripAsciiWhitespace(tokenizer_.Decode(reply)));
}

absl::StatusOr<std::vector<float>> LanguageModel::ImageTokensOf(Pictures pictures) const {
  const std::size_t count = settings_.FloatsPerPicture();
  std::vector<float> floats(pictures.size() * count);
  for (std::size_t i = 0; i < pictures.size(); ++i) {
    if (!pictures[i] || pictures[i]->size() != count * sizeof(float))
      return FunctionError("a picture's image tokens do not have the size that the model takes");
    std::memcpy(&floats[i * count], pictures[i]->data(), pictures[i]->size());
  }
  return floats;
}

TokenTree::Node LanguageModel::AddPrompt(TokenTree& tree, std::span<const float> image_tokens,
                                         std::string_view text) const {
  TokenTree::Node last = TokenTree::kNoParent;
  for (const int token : settings_.before) last = tree.Add(last, token);
  while (!image_tokens.empty()) {
    for (const int token : settings_.picture) {
      if (token == settings_.image) {
        last = tree.Add(last, image_tokens.first(settings_.decoder.width));
        image_tokens = image_tokens.subspan(settings_.decoder.width);
      } else {
        last = tree.Add(last, token);
      }
    }
  }
  for (const int token : tokenizer_.Encode(text)) last = tree.Add(last, token);
  for (const int token : settings_.after) last = tree.Add(last, token);
  return last;
}

}  // namespace viva
