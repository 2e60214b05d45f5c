// Runs `ask` and `caption` on a package. Each picture's image tokens are an intermediate, so a new
// question runs only the language model.

#include "core/images.h"
#include "functions/calls.h"
#include "functions/models/model_task.h"
#include "functions/models/questions.h"
#include "model/language/vision_language_model.h"

namespace viva {
namespace {

manifest::TaskFields ReadQuestionManifest(const manifest::Json& json) {
  using manifest::InRange;
  const manifest::Json& decoder = json.at("decoder");
  const manifest::Json& tokens = json.at("tokens");
  const int count = InRange(tokens, "count", 2, 1 << 20);
  const auto one = [&](const char* key) { return InRange(tokens, key, 0, count - 1); };
  const auto several = [&](const char* key) {
    std::vector<int> list = tokens.at(key);
    manifest::Require(!list.empty() && list.size() <= manifest::kMaxDimensions &&
                          std::ranges::min(list) >= 0 && std::ranges::max(list) < count,
                      key, " must list from 1 to ", manifest::kMaxDimensions, " tokens below ",
                      count);
    return list;
  };
  const VisionLanguageSettings settings{
      .preprocessing = manifest::ReadPreprocessing(json),
      .first_long_side = InRange(json, "first_long_side", 0, manifest::kMaxInputSide),
      .decoder = {.token_count = count,
                  .width = InRange(decoder, "width", 1, manifest::kMaxDimensions),
                  .layers = InRange(decoder, "layers", 1, 256),
                  .key_width = InRange(decoder, "key_width", 1, manifest::kMaxDimensions)},
      .before = several("before"),
      .picture = several("picture"),
      .after = several("after"),
      .image = one("image"),
      .end = one("end"),
      .yes = one("yes"),
      .no = one("no"),
      .max_new_tokens = InRange(json, "max_new_tokens", 1, 4096),
      .yes_or_no_prompt = json.at("prompts").at("yes_or_no"),
      .choices_prompt = json.at("prompts").at("choices"),
      .before_letter = json.at("prompts").at("before_letter")};
  const Preprocessing& how = settings.preprocessing;
  manifest::Require(how.short_side == 0 && how.crop.width == 0 && how.filter == Filter::kLanczos,
                    "preprocessing must stretch with the filter lanczos, and not crop");
  manifest::Require(settings.FloatsPerPicture() > 0, "picture must list the image token");
  return {
      .settings = settings, .graphs = {std::string(kMainGraph), "decoder"}, .files = {"tokenizer"}};
}

absl::StatusOr<LoadedEncoder> LoadImageTokenizer(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const ImageTokenizer tokenizer, ImageTokenizer::Load(package));
  return [tokenizer](const Frame& frame) { return tokenizer.Encode(frame); };
}

// (pictures, question, choices) -> DOUBLE[]
absl::StatusOr<LoadedModel> LoadAnswerProbabilities(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const auto model, LanguageModel::Load(package));
  return RowByRow([model](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const Value listed = input.arguments[2].Get(row);
    std::vector<std::string> choices;
    for (const Value& choice : listed.As<Value::List>())
      choices.push_back(choice.As<std::string>());
    const LanguageModel::Pictures pictures = input.intermediates[row];
    const std::string_view question = input.arguments[1].Text(row);
    ASSIGN_OR_RETURN(const std::vector<float> probabilities,
                     choices.empty() ? model->YesOrNo(pictures, question, input.cancelled)
                                     : model->Choose(pictures, question, choices, input.cancelled));
    return Value::List(probabilities.begin(), probabilities.end());
  });
}

// (pictures, prompt) -> TEXT
absl::StatusOr<LoadedModel> LoadCaptioner(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const auto model, LanguageModel::Load(package));
  return RowByRow([model](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    return model->Reply(input.intermediates[row], input.arguments[1].Text(row), input.cancelled);
  });
}

Parameter PicturesParameter(const Type& pictures) {
  if (IsClip(pictures)) return {"clip", pictures};
  return {"image", Type::Image()};
}

ModelFunctionSpec ProbabilitiesFunction(const Type& pictures) {
  return {.parameters = {PicturesParameter(pictures),
                         {"question", Type::Text()},
                         {"choices", Type::List(Type::Text())}},
          .returns = Type::List(Type::Double()),
          .load = LoadAnswerProbabilities,
          .load_encoder = LoadImageTokenizer};
}

ModelFunctionSpec CaptionFunction(const Type& pictures) {
  return {.parameters = {PicturesParameter(pictures), {"prompt", Type::Text()}},
          .returns = Type::Text(),
          .load = LoadCaptioner,
          .load_encoder = LoadImageTokenizer};
}

absl::StatusOr<ExprPtr> ProbabilitiesFromPackage(const ModelEntry& model, const ExprPtr& pictures,
                                                 const ExprPtr& question, const ExprPtr& choices,
                                                 const ModelContext& context) {
  return BindCall(context.library.FunctionFor(model, ProbabilitiesFunction(pictures->type)),
                  {model.name, {pictures, question, choices}});
}

absl::StatusOr<ExprPtr> CaptionFromPackage(const ModelEntry& model, const ExprPtr& pictures,
                                           const ExprPtr& prompt, const ModelContext& context) {
  return BindCall(context.library.FunctionFor(model, CaptionFunction(pictures->type)),
                  {model.name, {pictures, prompt}});
}

ModelTask QuestionAnsweringTask() {
  return {.name = kQuestionTask,
          .schema = {{kOnnx}, ReadQuestionManifest},
          .function = ProbabilitiesFunction(Type::Image()),
          .other_functions = {CaptionFunction(Type::Image())},
          .bind = BindQuestionModel,
          .builtin = kAsk,
          .other_builtins = {kCaption},
          .default_models = {{"hf://HuggingFaceTB/SmolVLM-256M-Instruct",
                              "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"}}};
}

const bool kQuestionAnsweringRegistered = RegisterModelTask(11, QuestionAnsweringTask);
const bool kQuestionPackagesRegistered =
    RegisterQuestionCalls("", {ProbabilitiesFromPackage, CaptionFromPackage});

}  // namespace
}  // namespace viva
