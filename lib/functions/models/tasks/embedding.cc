#include "functions/models/tasks/embedding.h"

#include <algorithm>
#include <span>

#include "core/images.h"
#include "core/vectors.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/models/examples.h"
#include "functions/models/model_task.h"
#include "model/byte_resize.h"
#include "model/image_model.h"
#include "model/postprocess.h"
#include "model/tokenizers/clip_tokenizer.h"
#include "model/tokenizers/sentencepiece_tokenizer.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

manifest::TaskFields ReadEmbeddingManifest(const manifest::Json& json) {
  Preprocessing how = manifest::ReadPreprocessing(json);
  how.in_bytes = json.at("preprocessing").value("in_bytes", false);
  manifest::Require(!how.in_bytes || how.short_side == 0, "in_bytes needs a width and a height");
  manifest::TaskFields fields{
      Pipeline{how,
               {.kind = Readout::Kind::kVector,
                .width = manifest::InRange(json, "dimensions", 1, manifest::kMaxDimensions)}}};
  if (json.at("graphs").contains("text")) {
    fields.graphs.emplace_back("text");
    fields.files.emplace_back("tokenizer");
    if (json.at("files").contains("sentencepiece")) fields.files.emplace_back("sentencepiece");
  }
  return fields;
}

using SentenceTokenizer = std::function<std::vector<int>(std::string_view sentence)>;

absl::StatusOr<SentenceTokenizer> LoadSentenceTokenizer(const ModelPackage& package,
                                                        const Graph& graph) {
  const auto wrap = [](auto loaded) -> absl::StatusOr<SentenceTokenizer> {
    RETURN_IF_ERROR(loaded.status());
    return
        [tokenizer = *std::move(loaded)](std::string_view text) { return tokenizer.Encode(text); };
  };
  const std::filesystem::path& file = package.files.at("tokenizer");
  if (!package.files.contains("sentencepiece")) return wrap(ClipTokenizer::Load(file));
  const std::vector<std::int64_t> shape = graph.header().input_shape;
  return wrap(SentencePieceTokenizer::Load(package.files.at("sentencepiece"), file,
                                           shape.size() == 2 ? shape[1] : 0));
}

// (text) -> VECTOR
absl::StatusOr<LoadedModel> LoadTextEncoder(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const GraphPtr graph,
                   LoadGraph(package.graphs.at("text"), {.maps_weights = true}));
  ASSIGN_OR_RETURN(SentenceTokenizer loaded, LoadSentenceTokenizer(package, *graph));
  return RowByRow([tokenize = std::move(loaded), graph,
                   dimensions = package.SettingsAs<Pipeline>().readout.width](
                      const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const std::vector<int> tokens = tokenize(input.arguments[0].Text(row));
    const Tensor ids{{1, std::ssize(tokens)}, {tokens.begin(), tokens.end()}};
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, graph->Run({ids.view()}));
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, dimensions}));
    return Unit(outputs[0].values);
  });
}

// (image) -> VECTOR
absl::StatusOr<LoadedModel> LoadImageEncoder(const ModelPackage& package, const Gpus& gpus) {
  ASSIGN_OR_RETURN(const ImageModel model, ImageModel::Load(package, gpus));
  Preprocessing how = package.SettingsAs<Pipeline>().preprocessing;
  how.in_bytes &= gpus.empty();
  return [model, how](const CallInput& input) -> absl::StatusOr<std::vector<Value>> {
    std::vector<FramePtr> frames = input.frames;
    for (FramePtr& frame : how.in_bytes ? std::span(frames) : std::span<FramePtr>()) {
      ASSIGN_OR_RETURN(const Image image, frame->ToImage());
      frame = FrameOf(ResizeInBytes(image, how.stretch, how.filter));
    }
    ASSIGN_OR_RETURN(const std::vector<Prediction> predictions, model.Predict(frames));
    std::vector<Value> vectors;
    for (const Prediction& prediction : predictions) vectors.emplace_back(Unit(prediction.vector));
    return vectors;
  };
}

// `name(image or text)`. The embedding of an example is a constant.
// NOLINTNEXTLINE(performance-unnecessary-value-param): every task binds by this signature.
absl::StatusOr<ExprPtr> BindEmbedding(const ModelEntry& model, CallSite site,
                                      const ModelContext& context) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  const ExprPtr& input = site.args[0];
  if (const std::optional<Value> example = AsExample(input)) {
    ASSIGN_OR_RETURN(const ExprPtr encoder, Encode(model, StandInFor(*example), context));
    ASSIGN_OR_RETURN(const Example embedded, EmbedExample(encoder, *example, context));
    if (embedded.vectors.size() > 1)
      return QueryError(site.name, " takes one frame, and not a clip; similarity takes both");
    return ExampleExpr(embedded.vectors[0], *example);
  }
  if (!IsImage(input->type) && input->type != Type::Text() && input->type != Type())
    return WrongTypes(site);
  return Encode(model, input, context);
}

ModelTask EmbeddingTask() {
  return {.name = "embedding",
          .schema = {{kOnnx, kTorchScript, kAotInductor}, ReadEmbeddingManifest},
          .function = {.parameters = {{"image", Type::Image()}},
                       .returns = Type::Vector(),
                       .load = LoadImageEncoder,
                       .uses_gpus = true},
          .bind = BindEmbedding,
          .builtin = kEmbedding,
          .default_models = {
              {"hf://google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"},
              {"hf://facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"}}};
}

const bool kEmbeddingRegistered = RegisterModelTask(6, EmbeddingTask);

}  // namespace

absl::StatusOr<ExprPtr> Encode(const ModelEntry& model, const ExprPtr& input,
                               const ModelContext& context) {
  if (input->type != Type::Text()) return context.Call(model, {input});
  if (!model.reads_text) {
    return QueryError(
        model.name, " uses ", model.source, ", which embeds images and no sentences. For those, ",
        "CREATE MODEL siglip FROM '", FindNamed(ModelBuiltins(), kEmbedding)->defaults[0].source,
        "', and SET MODEL FOR embedding = siglip");
  }
  const ModelFunctionSpec spec{.parameters = {{"text", Type::Text()}},
                               .returns = Type::Vector(),
                               .load = LoadTextEncoder,
                               .by_value = true};
  return BindCall(context.library.FunctionFor(model, spec), {model.name, {input}});
}

}  // namespace viva
