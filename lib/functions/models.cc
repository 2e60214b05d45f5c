#include "functions/models.h"

#include <algorithm>

#include "core/cues.h"
#include "core/status.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/embeddings.h"
#include "functions/face_steps.h"
#include "functions/faces.h"
#include "functions/min_score.h"
#include "functions/ocr.h"
#include "functions/own_models.h"
#include "functions/speech.h"
#include "model/model.h"

namespace viva {
namespace {

absl::StatusOr<LoadedModel> LoadImageModel(const ModelPackage& package, const Gpus& gpus) {
  if (std::holds_alternative<ModelFileSettings>(package.settings)) return LoadModelFile(package);
  ASSIGN_OR_RETURN(Model loaded, Model::Load(package, gpus));
  return [model = std::make_shared<Model>(std::move(loaded))](
             const CallInput& input) -> absl::StatusOr<std::vector<Value>> {
    ASSIGN_OR_RETURN(const auto found, model->Detect(input.frames));
    return std::vector<Value>(found.begin(), found.end());
  };
}

// `name(image [, min_score => x])`
absl::StatusOr<TermPtr> BindImageModel(const ModelEntry& model, CallSite site,
                                       const ModelContext& context) {
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", model, site));
  ASSIGN_OR_RETURN(Terms args, ModelArguments(site, {{"image", Type::Image()}}, {"min_score"}));
  ASSIGN_OR_RETURN(const TermPtr all, context.Call(model, std::move(args)));
  return MinScoreTerm(all, least);
}

// How the models of one task are run, and what a query makes of them.
struct Task {
  std::string_view name;
  ModelStep step;
  absl::StatusOr<TermPtr> (*bind)(const ModelEntry& model, CallSite site,
                                  const ModelContext& context);
};

absl::StatusOr<const Task*> TaskOf(const ModelEntry& model) {
  static const Parameter kImage{"image", Type::Image()};
  static const Parameter kFaces{"faces", Type::Vector()};
  static const std::vector<Task> kTasks = {
      {kDetectionTask, {{kImage}, Type::Detections(), LoadImageModel}, BindImageModel},
      {kClassificationTask, {{kImage}, Type::Detections(), LoadImageModel}, BindImageModel},
      {kFaceDetectionTask, {{kImage}, Type::Vector(), LoadFaceDetector}, BindFaces},
      {kFaceRecognitionTask, {{kImage, kFaces}, Type::Vector(), LoadFaceRecognizer}, BindFaces},
      {kEmotionTask, {{kImage, kFaces}, Type::Detections(), LoadEmotionModel}, BindEmotions},
      {kEmbeddingTask, {{kImage}, Type::Vector(), LoadImageEncoder}, BindEmbedding},
      {kTextDetectionTask, {{kImage}, Type::Vector(), LoadTextFinder}, BindOcr},
      {kTextRecognitionTask,
       {{kImage, {"regions", Type::Vector()}}, Type::Detections(), LoadTextReader},
       BindOcr},
      {kSpeechTask,
       {{{"block", Type::Audio()}}, CuesType(), LoadSpeechModel, true},
       BindSpeechModel},
  };
  if (const Task* task = FindNamed(kTasks, model.task)) return task;
  return FunctionError(model.name, " is a model for ", model.task, ", which this VIVA cannot run");
}

}  // namespace

const std::vector<ModelBuiltin>& ModelBuiltins() {
  static const std::vector<ModelBuiltin> kBuiltins = {
      {"object_detection",
       std::string(kDetectionTask),
       {{"hf://ustc-community/dfine-nano-coco", ""},
        {"hf://facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"}}},
      {"image_classification",
       std::string(kClassificationTask),
       {{"hf://timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"}}},
      {std::string(kFaceDetection),
       std::string(kFaceDetectionTask),
       {{"hf://opencv/face_detection_yunet", "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310"}}},
      {std::string(kFaceRecognition),
       std::string(kFaceRecognitionTask),
       {{"hf://opencv/face_recognition_sface", "3d7082438a6e4551e840c9b2bb60b71e8da4b524"}}},
      {"emotion_detection",
       std::string(kEmotionTask),
       {{"hf://opencv/facial_expression_recognition", "b473270576eabddaacffd08adb4bed27b3fc54e6"}}},
      {std::string(kEmbedding),
       std::string(kEmbeddingTask),
       {{"hf://laion/CLIP-ViT-B-32-DataComp.XL-s13B-b90K", ""},
        {"hf://facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"}}},
      {std::string(kTextDetection),
       std::string(kTextDetectionTask),
       {{"hf://PaddlePaddle/PP-OCRv6_small_det_onnx", ""}}},
      {std::string(kOcr),
       std::string(kTextRecognitionTask),
       {{"hf://PaddlePaddle/PP-OCRv6_small_rec_onnx", ""}}},
      {std::string(kSentenceSegment),
       std::string(kSpeechTask),
       {{"hf://openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb"}}},
  };
  return kBuiltins;
}

absl::StatusOr<std::shared_ptr<Function>> StepFor(const ModelEntry& model, ModelLibrary& library) {
  ASSIGN_OR_RETURN(const Task* task, TaskOf(model));
  return library.FunctionFor(model, task->step);
}

absl::StatusOr<TermPtr> ModelContext::Call(const ModelEntry& model, Terms args) const {
  ASSIGN_OR_RETURN(const std::shared_ptr<Function> step, StepFor(model, library));
  return BindCall(step, {model.name, std::move(args)});
}

absl::StatusOr<TermPtr> BindModel(const ModelEntry& model, const CallSite& site,
                                  const ModelContext& context) {
  ASSIGN_OR_RETURN(const Task* task, TaskOf(model));
  ASSIGN_OR_RETURN(const TermPtr term, task->bind(model, site, context));
  return WithLabels(term, context.library.LabelsOf(model));
}

absl::StatusOr<Terms> ModelArguments(const CallSite& site, const std::vector<Field>& parameters,
                                     std::vector<std::string> options) {
  CallSite by_place = site;
  by_place.named.clear();
  RETURN_IF_ERROR(
      CheckArguments(by_place, std::min(site.args.size(), parameters.size()), parameters.size()));
  Terms args = site.args;
  args.resize(parameters.size());
  for (const Field& parameter : parameters) options.push_back(parameter.name);
  for (const auto& [name, arg] : site.named) {
    const Field* parameter = FindNamed(parameters, name);
    if (!parameter) return UnknownName("parameter", name, options);
    if (std::exchange(args[parameter - parameters.data()], arg))
      return QueryError("argument ", name, " is given twice");
  }
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!args[i] && i > 0) continue;
    const absl::StatusOr<TermPtr> fitted =
        args[i] ? Coerce(args[i], parameters[i].type) : QueryError("it is missing");
    RETURN_IF_ERROR(
        Prefixed(fitted.status(), "argument ", parameters[i].name, " of ", site.name, ": "));
    args[i] = *fitted;
  }
  return args;
}

}  // namespace viva
