#include "functions/scalar/min_score.h"

#include <algorithm>

#include "core/detection.h"
#include "core/status.h"
#include "functions/coercion.h"
#include "functions/scalar/lists.h"

namespace viva {
namespace {

Column ScoringAtLeast(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column detections = args[0].Broadcast(size);
  const std::vector<double>& scores = detections.child(0).child(kScoreField).data().doubles;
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

}  // namespace

absl::StatusOr<std::optional<double>> TakeThreshold(const std::string& name,
                                                    const ModelEntry& model, CallSite& site) {
  ASSIGN_OR_RETURN(const Value given, TakeOption(site, name, Type::Double(), {}));
  if (given.is_null()) return model.min_score;
  const double least = given.As<double>();
  if (least >= model.score_floor && least <= 1) return least;
  if (model.score_floor == 0) return QueryError(name, " must lie between 0 and 1");
  return QueryError(name, " must lie between ", model.score_floor, " and 1, since ", model.name,
                    " keeps no result below ", model.score_floor);
}

ExprPtr MinScoreExpr(const ExprPtr& detections, std::optional<double> least) {
  if (!least) return ScalarExpr("best", detections->type, {detections}, BestOnly, Detail::kLabel);
  return WithTraits(
      ScalarExpr("min_score", detections->type, {detections, ConstantExpr(Type::Double(), *least)},
                 ScoringAtLeast, Detail::kScore),
      {.is_score_threshold = true});
}

ExprPtr RaisedMinScoreExpr(const ExprPtr& detections, double least, double stated) {
  BoundExpr raised = *MinScoreExpr(detections, least);
  if (!raised.is_constant()) raised.args.push_back(ConstantExpr(Type::Double(), stated));
  return MakeBoundExpr(std::move(raised));
}

std::optional<double> StatedThresholdOf(const BoundExpr& expr) {
  if (!expr.traits.is_score_threshold || expr.args.size() < 3) return std::nullopt;
  return expr.args[2]->value().As<double>();
}

}  // namespace viva
