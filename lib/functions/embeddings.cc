#include "functions/embeddings.h"

#include "core/images.h"
#include "core/status.h"
#include "core/vectors.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/examples.h"
#include "model/clip_tokenizer.h"
#include "model/model.h"
#include "model/postprocess.h"
#include "model/torchscript.h"

namespace viva {
namespace {

absl::StatusOr<LoadedModel> LoadTextEncoder(const ModelPackage& package) {
  ASSIGN_OR_RETURN(ClipTokenizer loaded, ClipTokenizer::Load(package.files.at("tokenizer")));
  ASSIGN_OR_RETURN(const TensorGraph graph, LoadTensorGraph(package.graphs.at("text").file));
  return RowByRow([tokenizer = std::make_shared<const ClipTokenizer>(std::move(loaded)), graph,
                   dimensions = std::get<ImageSettings>(package.settings).readout.width](
                      const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    const std::vector<int> tokens = tokenizer->Encode(input.arguments[0].Text(row));
    const Tensor ids{{1, std::ssize(tokens)}, {tokens.begin(), tokens.end()}};
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, graph({&ids}));
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, dimensions}));
    return Unit(outputs[0].values);
  });
}

}  // namespace

absl::StatusOr<LoadedModel> LoadImageEncoder(const ModelPackage& package, const Gpus& gpus) {
  ASSIGN_OR_RETURN(Model loaded, Model::Load(package, gpus));
  return [model = std::make_shared<Model>(std::move(loaded))](
             const CallInput& input) -> absl::StatusOr<std::vector<Value>> {
    ASSIGN_OR_RETURN(const std::vector<Reading> readings, model->Read(input.frames));
    std::vector<Value> vectors;
    for (const Reading& reading : readings) vectors.emplace_back(Unit(reading.vector));
    return vectors;
  };
}

absl::StatusOr<TermPtr> Encode(const ModelEntry& model, const TermPtr& input,
                               const ModelContext& context) {
  if (input->type != Type::Text()) return context.Call(model, {input});
  if (!model.reads_text) {
    return QueryError(
        model.name, " uses ", model.source, ", which embeds images and no sentences. For those, ",
        "CREATE MODEL clip FROM '", FindNamed(ModelBuiltins(), kEmbedding)->defaults[0].source,
        "', and SET MODEL FOR embedding = clip");
  }
  const ModelStep step{.parameters = {{"text", Type::Text()}},
                       .returns = Type::Vector(),
                       .load = LoadTextEncoder,
                       .by_value = true};
  return BindCall(context.library.FunctionFor(model, step), {model.name, {input}});
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): every task binds by this signature.
absl::StatusOr<TermPtr> BindEmbedding(const ModelEntry& model, CallSite site,
                                      const ModelContext& context) {
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  const TermPtr& input = site.args[0];
  if (const std::optional<Value> example = AsExample(input)) {
    ASSIGN_OR_RETURN(const TermPtr encoder, Encode(model, StandInFor(*example), context));
    ASSIGN_OR_RETURN(const Example embedded, EmbedExample(encoder, *example, context));
    if (embedded.vectors.size() > 1)
      return QueryError(site.name, " takes one frame, and not a clip; similarity takes both");
    return ExampleTerm(embedded.vectors[0], *example);
  }
  if (!IsImage(input->type) && input->type != Type::Text() && input->type != Type())
    return WrongTypes(site);
  return Encode(model, input, context);
}

}  // namespace viva
