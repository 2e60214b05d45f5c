#include "functions/video/track_options.h"

#include <cmath>

#include "core/bytes.h"
#include "core/digest.h"
#include "core/status.h"
#include "functions/coercion.h"
#include "functions/scalar/geometry.h"
#include "vision/tracking/ground.h"

namespace viva {
namespace {

// A link must be shorter than a block of the temporal operator.
constexpr double kLongestTrackGap = 15;

absl::Status TakeTrackSetting(CallSite& site, const std::string& name, double most, double& value) {
  ASSIGN_OR_RETURN(const Value given, TakeOption(site, name, Type::Double(), value));
  value = given.As<double>();
  if (value >= 0 && value <= most) return absl::OkStatus();
  return QueryError(name, " must lie between 0 and ", most, ", not at ", given.ToString());
}

absl::Status TakeTrackSwitch(CallSite& site, const std::string& name, bool& value) {
  ASSIGN_OR_RETURN(const Value given, TakeOption(site, name, Type::Boolean(), value));
  value = given.As<bool>();
  return absl::OkStatus();
}

// Empty if the call does not have the option.
absl::StatusOr<Shape> TakeFourPoints(CallSite& site, const std::string& name) {
  ASSIGN_OR_RETURN(const Value given,
                   TakeOption(site, name, Type::List(Type::List(Type::Double())), {}));
  if (given.is_null()) return Shape();
  const auto is_number = [](const Value& value) {
    return !value.is_null() && std::isfinite(value.As<double>());
  };
  Shape points;
  for (const Value& point : given.As<Value::List>()) {
    const Value::List pair = point.is_null() ? Value::List() : point.As<Value::List>();
    if (pair.size() != 2 || !std::ranges::all_of(pair, is_number))
      return QueryError("a point of ", name, " is [x, y], not ", point.ToString());
    points.push_back({pair[0].As<double>(), pair[1].As<double>()});
  }
  if (points.size() != 4) return QueryError(name, " takes four points, not ", points.size());
  return points;
}

}  // namespace

absl::StatusOr<bool> TakeLinkingOptions(CallSite& site, TrackJob& job) {
  const std::size_t before = site.named.size();
  job.has_own_confident |= site.named.contains("confident");
  RETURN_IF_ERROR(TakeTrackSetting(site, "confident", 1, job.settings.confident));
  RETURN_IF_ERROR(TakeTrackSetting(site, "max_gap", kLongestTrackGap, job.settings.max_gap));
  RETURN_IF_ERROR(TakeTrackSetting(site, "min_iou", 1, job.settings.min_iou));
  RETURN_IF_ERROR(TakeTrackSwitch(site, "look_between", job.looks_between));
  RETURN_IF_ERROR(TakeTrackSwitch(site, "appearance", job.uses_appearance));
  return site.named.size() < before;
}

absl::Status TakePlacingOptions(CallSite& site, TrackJob& job) {
  ASSIGN_OR_RETURN(const ExprPtr anchor, TakeAnchor(site));
  job.anchor = AnchorNamed(anchor->constant.Text(0));
  ASSIGN_OR_RETURN(job.ground.picture, TakeFourPoints(site, "ground"));
  ASSIGN_OR_RETURN(job.ground.metres, TakeFourPoints(site, "metres"));
  if (job.ground.picture.size() != job.ground.metres.size())
    return QueryError("ground and metres go together: four points of the picture, and where they ",
                      "lie on the ground");
  for (const auto& [x, y] : job.ground.picture) {
    if (!IsFraction(x) || !IsFraction(y))
      return QueryError("a point of ground is in fractions of the frame, from 0 to 1, unlike [", x,
                        ", ", y, "]");
  }
  return job.ground.picture.empty() ? absl::OkStatus() : GroundPlane::Of(job.ground).status();
}

ExprPtr DigestOfJob(const TrackJob& job) {
  std::string bytes;
  Put(bytes, job.settings);
  Put(bytes, job.anchor);
  Put(bytes, job.margin);
  for (const bool flag :
       {job.has_own_confident, job.looks_between, job.uses_appearance, job.has_ids})
    Put(bytes, flag);
  for (const Shape* shape : {&job.shape, &job.ground.picture, &job.ground.metres}) {
    Put(bytes, shape->size());
    for (const Point point : *shape) Put(bytes, point);
  }
  return ConstantExpr(Type::Text(), Hasher().Add(bytes).FinishHex());
}

}  // namespace viva
