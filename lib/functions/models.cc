#include "functions/models.h"

#include <algorithm>
#include "core/status.h"
#include "functions/calls.h"
#include "functions/coercion.h"
#include "functions/lists.h"
#include "model/package.h"

namespace viva {
namespace {

Column ScoringAtLeast(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column detections = args[0].Broadcast(size);
  const std::vector<double>& scores = detections.child(0).child(1).data().doubles;
  const double least = args[1].data().doubles[0];
  std::vector<std::uint8_t> enough(scores.size());
  std::ranges::transform(scores, enough.begin(), [least](double score) { return score >= least; });
  return KeepElements(detections, enough);
}

Column BestOnly(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column detections = args[0].Broadcast(size);
  std::vector<std::uint8_t> is_first(detections.child(0).size() + 1);
  for (const std::uint32_t offset : detections.data().offsets) is_first[offset] = 1;
  is_first.pop_back();
  return KeepElements(detections, is_first);
}

absl::StatusOr<double> ReadMinScore(const ModelEntry& model, const TermPtr& given) {
  const absl::StatusOr<TermPtr> score = Coerce(given, Type::Double());
  if (!score.ok() || !(*score)->is_constant() || (*score)->constant.IsNull(0)) {
    return QueryError("min_score must be a constant number");
  }
  const double least = (*score)->value().As<double>();
  if (least >= model.score_floor && least <= 1) return least;
  return QueryError("min_score must lie between ", model.score_floor, " and 1, since ", model.name,
                    " keeps no result below ", model.score_floor);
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
  };
  return kBuiltins;
}

absl::StatusOr<TermPtr> BindModel(const ModelEntry& model,
                                  const std::shared_ptr<Function>& function, const CallSite& site) {
  CallSite image_only = site;
  std::optional<double> least = model.min_score;
  if (const auto given = image_only.named.extract("min_score")) {
    ASSIGN_OR_RETURN(least, ReadMinScore(model, given.mapped()));
  }
  for (const auto& [name, arg] : image_only.named) {
    if (!FindNamed(function->signature().parameters, name)) {
      return UnknownName("parameter", name, std::vector<std::string>{"image", "min_score"});
    }
  }
  ASSIGN_OR_RETURN(const TermPtr all, BindCall(function, image_only));
  if (!least) return ScalarTerm("best", all->type, {all}, BestOnly, Detail::kLabel);
  return ScalarTerm("min_score", all->type, {all, ConstantTerm(Type::Double(), *least)},
                    ScoringAtLeast, Detail::kScore);
}

}  // namespace viva
