#include "core/status.h"
#include "core/tracking.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/models/model_library.h"
#include "functions/scalar/merged_boxes.h"

namespace viva {
namespace {

constexpr double kLongestGap = 15;

absl::StatusOr<ExprPtr> TakeSetting(CallSite& site, const std::string& name, double otherwise,
                                    double most) {
  ASSIGN_OR_RETURN(const Value given, TakeOption(site, name, Type::Double(), otherwise));
  if (given.As<double>() >= 0 && given.As<double>() <= most)
    return ConstantExpr(Type::Double(), given);
  return QueryError(name, " must lie between 0 and ", most, ", not at ", given.ToString());
}

absl::StatusOr<ExprPtr> BindTrack(CallSite site) {
  const bool has_settings = !site.named.empty();
  TrackSettings usual;
  for (const ExprPtr& arg : site.args) {
    Walk(arg, [&](const ExprPtr& part) {
      usual.confident = std::min(usual.confident, part->traits.confident_score.value_or(1));
    });
  }
  ExprList args(4);
  ASSIGN_OR_RETURN(args[1], TakeSetting(site, "confident", usual.confident, 1));
  ASSIGN_OR_RETURN(args[2], TakeSetting(site, "max_gap", usual.max_gap, kLongestGap));
  ASSIGN_OR_RETURN(args[3], TakeSetting(site, "min_iou", usual.min_iou, 1));
  RETURN_IF_ERROR(CheckArguments(site, 1, 1));
  args[0] = site.args[0];
  if (args[0]->type == Type::TrackedDetections()) {
    if (has_settings) return QueryError("these detections are already tracked");
    return args[0];
  }
  if (args[0]->type != Type::Detections()) return WrongTypes(site);
  // A thing with two labels would get two tracks. A model's call says itself whether it is merged.
  const auto is_model = [](const BoundExpr& part) {
    return part.function && part.function->signature().name == kModelFunction;
  };
  if (!Contains(args[0], is_model)) args[0] = MergedExpr(args[0], BoxMerge::kLookAlikes);
  const Kernel refuse = FailingKernel(
      Type::TrackedDetections(), QueryError("track takes several rows, and cannot stand here"));
  return WithTraits(
      ScalarExpr(std::string(kTrack), Type::TrackedDetections(), std::move(args), refuse),
      {.context = FunctionTraits::Context::kTrack});
}

}  // namespace

void AddTracks(Registry& registry) { registry[std::string(kTrack)] = BindTrack; }

}  // namespace viva
