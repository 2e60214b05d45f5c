#include <algorithm>

#include "core/images.h"
#include "core/status.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/models/examples.h"
#include "functions/models/model_task.h"
#include "functions/models/phrase_search.h"
#include "functions/scalar/min_score.h"
#include "model/phrase_detector.h"
#include "vision/phrase_boxes.h"

namespace viva {
namespace {

// Up to so many, each phrase is a call of its own, whose results other lists share. A longer list
// is one call, which reads each frame's patches once.
constexpr std::size_t kMostSeparatePhrases = 16;

// Retention and redaction, where a miss does harm, take boxes down to this share of the default.
constexpr double kWeakShareOfThreshold = 0.5;

constexpr std::string_view kLabelOfPicture = "example";

// The detections of all arguments, with one for each thing. NULL arguments are left out.
absl::StatusOr<Value> BestPhraseForEachThing(std::span<const Value> lists) {
  if (std::ranges::all_of(lists, &Value::is_null)) return Value();
  std::vector<Detection> found;
  for (const Value& list : lists) {
    if (list.is_null()) continue;
    for (const Value& each : list.As<Value::List>()) found.push_back(each.As<Detection>());
  }
  return OnePhraseForEachThing(std::move(found));
}

// Turns what a call asks for, be it phrases or pictures, into cached calls.
class PhraseCalls {
 public:
  PhraseCalls(const ModelEntry& model, const ModelContext& context, std::string name, ExprPtr image)
      : model_(model), context_(context), name_(std::move(name)), image_(std::move(image)) {}

  absl::Status Add(const ExprPtr& sought) {
    if (sought->type.is_list()) return AddList(sought);
    if (sought->is_constant() && sought->constant.IsNull(0)) return absl::OkStatus();
    const std::optional<Value> example = AsExample(sought);
    if (example && example->Is<std::string>()) return AddPhrase(example->As<std::string>());
    if (example) {
      const bool is_named = sought->type == Type::Text();
      return AddExample(*example, is_named ? sought->constant.Text(0) : kLabelOfPicture);
    }
    if (IsImage(sought->type)) {
      ASSIGN_OR_RETURN(const ExprPtr vector, QueryOf(sought));
      return AddVector(vector, kLabelOfPicture);
    }
    if (sought->type != Type::Text()) return WrongType(sought->type);
    labels_vary_ = true;
    return AddCall({sought});
  }

  // The detections down to the model's floor.
  absl::StatusOr<ExprPtr> Finish() {
    SortDistinct(phrases_);
    RETURN_IF_ERROR(CheckPhraseCount(phrases_.size()));
    if (phrases_.size() > kMostSeparatePhrases) {
      RETURN_IF_ERROR(AddCall({phrases()}));
    } else {
      for (const std::string& phrase : phrases_)
        RETURN_IF_ERROR(AddCall({ConstantExpr(Type::Text(), phrase)}));
    }
    if (calls_.empty()) return ConstantExpr(Type::Detections(), Value::List());
    if (calls_.size() == 1) return calls_[0];
    return ScalarExpr("best_phrase", Type::Detections(), calls_,
                      ByValue(Type::Detections(), BestPhraseForEachThing));
  }

  // The list of those that are constant.
  ExprPtr phrases() const {
    return ConstantExpr(Type::List(Type::Text()), Value::List(phrases_.begin(), phrases_.end()));
  }

  // Null if there is no phrase, or if one varies by row.
  LabelSetPtr labels() const {
    if (labels_vary_ || labels_.empty()) return nullptr;
    return std::make_shared<const LabelSet>(LabelSet{name_, labels_});
  }

 private:
  absl::Status AddList(const ExprPtr& list) {
    const Type& element = list->type.element();
    if (element.is_list()) return WrongType(list->type);
    if (list->IsScalar("list_value")) {
      for (const ExprPtr& each : list->args) RETURN_IF_ERROR(Add(each));
      return absl::OkStatus();
    }
    if (element != Type::Text() && element != Type()) return WrongType(list->type);
    if (!list->is_constant()) {
      labels_vary_ = true;
      ASSIGN_OR_RETURN(const ExprPtr phrases, Coerce(list, Type::List(Type::Text())));
      return AddCall({phrases});
    }
    const Column& elements = list->constant.child(0);
    for (std::size_t i = 0; i < elements.size(); ++i)
      RETURN_IF_ERROR(Add(ConstantExpr(element, elements.Get(i))));
    return absl::OkStatus();
  }

  absl::Status AddPhrase(const std::string& phrase) {
    if (IsBlankPhrase(phrase)) return QueryError(name_, " is given an empty phrase");
    phrases_.push_back(phrase);
    labels_.insert(phrase);
    return absl::OkStatus();
  }

  absl::Status AddExample(const Value& example, std::string_view label) {
    ASSIGN_OR_RETURN(const ExprPtr embedder, QueryOf(StandInFor(example)));
    ASSIGN_OR_RETURN(const Example embedded, EmbedExample(embedder, example, context_));
    if (embedded.vectors.size() > 1)
      return QueryError(name_, " takes one picture as an example, and not a clip");
    return AddVector(ExampleExpr(embedded.vectors[0], example), label);
  }

  absl::Status AddVector(const ExprPtr& vector, std::string_view label) {
    labels_.emplace(label);
    return AddCall({ConstantExpr(Type::Text(), std::string(label)), vector});
  }

  absl::Status AddCall(ExprList args) {
    args.insert(args.begin(), image_);
    ASSIGN_OR_RETURN(const ExprPtr call, context_.Call(model_, std::move(args)));
    Intern(calls_, call);
    return absl::OkStatus();
  }

  absl::StatusOr<ExprPtr> QueryOf(const ExprPtr& picture) const {
    return BindCall(context_.library.FunctionFor(model_, PictureQuerySpec()),
                    {model_.name, {picture}});
  }

  absl::Status WrongType(const Type& type) const {
    return QueryError(name_, " looks for a phrase, a picture or a list of those, and not for ",
                      type.ToString());
  }

  const ModelEntry& model_;
  const ModelContext& context_;
  const std::string name_;
  const ExprPtr image_;
  std::vector<std::string> phrases_;  // Constant ones, which Finish makes calls of.
  ExprList calls_;
  std::set<std::string> labels_;
  bool labels_vary_ = false;
};

// `name(image, phrase or picture or list [, min_score])`
absl::StatusOr<ExprPtr> BindPhraseDetection(const ModelEntry& model, CallSite site,
                                            const ModelContext& context) {
  const std::vector<Parameter> parameters = {{"image"}, {"phrase"}, {"min_score"}};
  ASSIGN_OR_RETURN(const ExprList args, MatchArguments(site, parameters));
  if (!args[0] || !args[1]) {
    return QueryError(site.name, " takes an image and what to look for, as in ", site.name,
                      "(frame, 'a forklift')");
  }
  ASSIGN_OR_RETURN(const ExprPtr image,
                   Prefixed(Coerce(args[0], Type::Image()), "argument image of ", site.name, ": "));
  if (args[2]) site.named["min_score"] = args[2];
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", model, site));
  if (args[1]->is_constant() && args[1]->constant.IsNull(0))
    return ConstantExpr(Type::Detections(), {});

  PhraseCalls calls(model, context, site.name, image);
  RETURN_IF_ERROR(calls.Add(args[1]));
  ASSIGN_OR_RETURN(const ExprPtr all, calls.Finish());
  ExprPtr found = MinScoreExpr(all, least);
  if (!args[2] && least) {
    const double weak = std::max(model.score_floor, kWeakShareOfThreshold * *least);
    found = context.catalog.box_reading == BoxReading::kUsual
                ? RaisedMinScoreExpr(all, *least, weak)
                : MinScoreExpr(all, weak);
  }
  FunctionTraits traits = found->traits;
  traits.confident_score = model.min_score;
  traits.weak_score = StatedThresholdOf(*found);
  return WithLabels(WithWords(WithTraits(found, traits), *calls.phrases()), calls.labels());
}

ModelTask PhraseDetectionTask() {
  return {.name = "phrase_detection",
          .schema = {{kOnnx, kTorchScript}, ReadPhraseDetectorManifest},
          .function = PhraseSearchSpec(),
          .other_functions = {PictureQuerySpec()},
          .bind = BindPhraseDetection,
          .builtin = "find",
          .default_models = {
              {"hf://google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"}}};
}

const bool kPhraseDetectionRegistered = RegisterModelTask(20, PhraseDetectionTask);

}  // namespace
}  // namespace viva
