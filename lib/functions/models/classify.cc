#include <memory>

#include "core/images.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/models/models.h"

namespace viva {
namespace {

// The detections of args[0], each with the label in args[1]: TEXT, or the first of some detections,
// which brings its score. One that gets no label keeps its own.
absl::StatusOr<Value> WithNewLabels(std::span<const Value> args) {
  if (args[0].is_null() || args[1].is_null()) return Value();
  Value::List relabelled = args[0].As<Value::List>();
  const auto& predictions = args[1].As<Value::List>();
  for (std::size_t i = 0; i < std::min(relabelled.size(), predictions.size()); ++i) {
    if (relabelled[i].is_null()) continue;
    Detection found = relabelled[i].As<Detection>();
    if (predictions[i].Is<std::string>()) found.label = predictions[i].As<std::string>();
    const auto* classes = std::get_if<Value::List>(&predictions[i].variant());
    if (classes && !classes->empty() && !classes->front().is_null()) {
      found.label = classes->front().As<Detection>().label;
      found.score = classes->front().As<Detection>().score;
    }
    relabelled[i] = std::move(found);
  }
  return relabelled;
}

// `prediction` is what the model makes of the whole image. This gives the list of the same for each
// crop.
absl::StatusOr<ExprPtr> ForEachCrop(const ExprPtr& prediction, const ExprPtr& image,
                                    const ExprPtr& detections) {
  const ExprList calls = CallsIn({prediction});
  if (calls.size() != CallsIn({image}).size() + 1 || !calls[0]->reads_pixels() ||
      calls[0]->function->signature().looks_back)
    return QueryError("classify takes a model or a function that is one call on an image");
  ASSIGN_OR_RETURN(const ExprPtr crops,
                   EachExpr(detections, "box", [&](const ExprPtr& box) -> absl::StatusOr<ExprPtr> {
                     ASSIGN_OR_RETURN(const ExprPtr crop, Apply("crop", {image, box}));
                     return EditsOf(crop);
                   }));
  BoundExpr each = *calls[0];
  if (std::exchange(each.is_edited, true)) each.args.pop_back();
  each.args.push_back(crops);
  each.type = Type::List(each.type);
  return EachExpr(MakeBoundExpr(std::move(each)), "result", [&](const ExprPtr& result) {
    return Rewrite(prediction, [&](const ExprPtr& part) {
      return part->id == calls[0]->id ? result : nullptr;
    });
  });
}

absl::StatusOr<ExprPtr> BindClassify(CallSite site, const Registry& models) {
  NameMap<ExprPtr> options = std::exchange(site.named, {});
  RETURN_IF_ERROR(CheckArguments(site, 3, 3));
  const ExprPtr& image = site.args[0];
  const ExprPtr& detections = site.args[1];
  if (!IsImage(image->type) || !IsDetections(detections->type))
    return QueryError(
        "write classify(frame, detections, model), with DETECTIONS and the name of a model");
  ASSIGN_OR_RETURN(const Value name, ConstantOf(site.args[2], "the name of a model", Type::Text()));
  const auto model = models.find(name.ToString());
  if (model == models.end())
    return QueryError("there is no model or function \"", name.ToString(), "\"");
  ASSIGN_OR_RETURN(const ExprPtr prediction,
                   model->second({model->first, {image}, site.zone, std::move(options)}));
  if (prediction->type != Type::Text() && prediction->type != Type::Detections())
    return QueryError("classify takes labels from TEXT or DETECTIONS, but ", model->first,
                      " gives ", prediction->type.ToString());
  ASSIGN_OR_RETURN(const ExprPtr predictions, ForEachCrop(prediction, image, detections));
  return ScalarExpr("classify", detections->type, {detections, predictions},
                    ByValue(detections->type, WithNewLabels));
}

}  // namespace

void AddClassify(Registry& registry) {
  AddBuiltin(registry, "classify",
             [models = std::make_shared<const Registry>(registry)](const CallSite& site) {
               return BindClassify(site, *models);
             });
}

}  // namespace viva
