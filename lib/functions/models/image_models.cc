#include "functions/models/image_models.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "functions/scalar/min_score.h"
#include "model/image_model.h"
#include "model/postprocess.h"
#include "vision/image_frame.h"
#include "vision/yolo.h"

namespace viva {
namespace {

// A YOLO or a classifier in one file, with what comes before and after its graph.
class FileModel {
 public:
  FileModel(const ModelPackage& package, GraphPtr graph)
      : settings_(package.SettingsAs<ModelFileSettings>()),
        floor_(package.score_floor),
        graph_(std::move(graph)) {}

  absl::StatusOr<std::vector<Detection>> Detect(const Frame& frame) const {
    if (settings_.detects) {
      ASSIGN_OR_RETURN(const Letterbox boxed, Letterbox::Of(frame, settings_.size));
      ASSIGN_OR_RETURN(const Tensor output, Run(boxed.pixels));
      return ReadYolo(output, settings_, boxed.frame, floor_);
    }
    ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanes());
    std::vector<float> pixels(std::size_t{3} * settings_.size.width * settings_.size.height);
    Preprocess({planes, SizeOf(frame)}, settings_.preprocessing, pixels);
    ASSIGN_OR_RETURN(const Tensor output, Run(pixels));
    return BestClasses(output.values);
  }

 private:
  // A user's graph may count on its input being contiguous, so this lays it out anew.
  absl::StatusOr<Tensor> Run(const std::vector<float>& pixels) const {
    TensorView image = TensorView::OfImage(pixels.data(), settings_.size);
    image.is_image = !settings_.channels_last;
    const Tensor input = Tensor::Of(image);
    ASSIGN_OR_RETURN(std::vector<Tensor> outputs, graph_->Run({input.view()}));
    // The others of a YOLO are masks, or its grids before they were joined.
    const auto wanted = std::ranges::find_if(outputs, [&](const Tensor& output) {
      return !settings_.detects || output.shape.size() == 3;
    });
    if (wanted == outputs.end())
      return FunctionError(
          "it has no output that a YOLO has; for a classifier, give task => 'classification'");
    RETURN_IF_ERROR(CheckOutput({&*wanted, 1}, 0, wanted->shape));
    return std::move(*wanted);
  }

  absl::StatusOr<std::vector<Detection>> BestClasses(const std::vector<float>& output) const {
    if (output.size() != settings_.labels.size())
      return FunctionError("it gives ", output.size(), " numbers, but has ",
                           settings_.labels.size(), " labels");
    const bool add_up = std::ranges::min(output) >= 0 &&
                        std::abs(std::reduce(output.begin(), output.end()) - 1) < 1e-3;
    const std::vector<float> scores =
        settings_.gives_scores.value_or(add_up) ? output : Scores(output, settings_.scoring);
    Rows order = RowRange(0, scores.size());
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::uint32_t label) { return scores[label]; });
    std::vector<Detection> best;
    for (const std::uint32_t label : order) {
      if (best.size() == Readout::kMostClasses || (!best.empty() && scores[label] < floor_)) break;
      best.push_back({settings_.labels[label], scores[label]});
    }
    return best;
  }

  ModelFileSettings settings_;
  double floor_;
  GraphPtr graph_;
};

// Tries the model on one picture, so that a graph that does not fit its settings fails here.
absl::StatusOr<LoadedModel> LoadModelFile(const ModelPackage& package) {
  ASSIGN_OR_RETURN(GraphPtr graph, LoadGraph(package.main_graph()));
  const auto model = std::make_shared<const FileModel>(package, std::move(graph));
  constexpr int kSide = 8;
  const Image grey = BlankImage({kSide, kSide});
  std::fill_n(grey.rgb.get(), 3 * kSide * kSide, 128);
  RETURN_IF_ERROR(Prefixed(model->Detect(*FrameOf(grey)).status(), "cannot use the model ",
                           package.main_graph().path.string(), ": "));
  return RowByRow([model](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(std::vector<Detection> found, model->Detect(*input.frames[row]));
    return found;
  });
}

manifest::TaskFields ReadImageManifest(const manifest::Json& json) {
  const bool detects = json.at("task").get<std::string>() == kDetectionTask;
  std::vector<std::string> labels = manifest::ReadLabels(json);
  const Readout readout{detects ? Readout::Kind::kObjects : Readout::Kind::kClasses,
                        manifest::ReadScoring(json), static_cast<int>(labels.size())};
  return {Pipeline{manifest::ReadPreprocessing(json), readout}, std::move(labels)};
}

absl::StatusOr<LoadedModel> LoadImageModel(const ModelPackage& package, const Gpus& gpus) {
  if (package.settings.type() == typeid(ModelFileSettings)) return LoadModelFile(package);
  ASSIGN_OR_RETURN(const ImageModel model, ImageModel::Load(package, gpus));
  return [model](const CallInput& input) -> absl::StatusOr<std::vector<Value>> {
    ASSIGN_OR_RETURN(const auto found, model.Detect(input.frames));
    return std::vector<Value>(found.begin(), found.end());
  };
}

// `name(image [, min_score => x])`
absl::StatusOr<ExprPtr> BindImageModel(const ModelEntry& model, CallSite site,
                                       const ModelContext& context) {
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", model, site));
  ASSIGN_OR_RETURN(ExprList args, ModelArguments(site, {{"image", Type::Image()}}, {"min_score"}));
  ASSIGN_OR_RETURN(const ExprPtr all, context.Call(model, std::move(args)));
  return MinScoreExpr(all, least);
}

}  // namespace

ModelTask ImageModelTask(std::string_view name, std::string_view builtin,
                         std::vector<ModelSource> default_models) {
  return {.name = name,
          .schema = {{kOnnx, kTorchScript, kAotInductor}, ReadImageManifest},
          .function = {.parameters = {{"image", Type::Image()}},
                       .returns = Type::Detections(),
                       .load = LoadImageModel,
                       .uses_gpus = true},
          .bind = BindImageModel,
          .has_labels = true,
          .builtin = builtin,
          .default_models = std::move(default_models)};
}

}  // namespace viva
