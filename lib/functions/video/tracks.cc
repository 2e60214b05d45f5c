// Binds `track`, and the functions of a row that the macros in plan/table_functions/tracks.cc
// unnest.

#include "core/status.h"
#include "core/tracking.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/models/model_library.h"
#include "functions/scalar/geometry.h"
#include "functions/scalar/merged_boxes.h"
#include "functions/video/track_options.h"
#include "functions/video/tracker_input.h"

namespace viva {
namespace {

using TrackOutput = TrackJob::Output;

// No SQL can spell it. A count gives FALSE, since following tracks back to their ids costs calls.
constexpr std::string_view kWithIdsOption = "with ids";

absl::Status TakeBoundary(CallSite& site, TrackJob& job) {
  ASSIGN_OR_RETURN(const Value margin, TakeOption(site, "margin", Type::Double(), 0.25));
  job.margin = margin.As<double>();
  if (!(job.margin >= 0)) return QueryError("margin is 0 or more, in sizes of the box");
  const ShapeKind kind =
      job.output == TrackOutput::kCrossings ? ShapeKind::kLine : ShapeKind::kPolygon;
  ASSIGN_OR_RETURN(const ExprPtr given, ShapeOf(site.args[1], kind));
  if (!given->is_constant() || given->constant.IsNull(0))
    return QueryError("a line or a zone must be a constant here");
  ASSIGN_OR_RETURN(job.shape, ShapeIn(given->constant, 0, kind));
  return absl::OkStatus();
}

absl::Status CheckNoOptionIsLeft(const CallSite& site, TrackOutput output) {
  if (site.named.empty()) return absl::OkStatus();
  std::vector<std::string> known = {"confident", "max_gap", "min_iou", "look_between",
                                    "appearance"};
  if (output != TrackOutput::kDetections) known.emplace_back("anchor");
  if (output == TrackOutput::kSightings || output == TrackOutput::kCrossings)
    known.insert(known.end(), {"ground", "metres"});
  if (output == TrackOutput::kCrossings || output == TrackOutput::kStays)
    known.emplace_back("margin");
  return UnknownName("parameter", site.named.begin()->first, known);
}

absl::StatusOr<ExprPtr> BindTracking(CallSite site, TrackOutput output) {
  const bool has_boundary = output == TrackOutput::kCrossings || output == TrackOutput::kStays;
  const std::size_t count = has_boundary ? 2 : 1;
  NameMap<ExprPtr> named = std::exchange(site.named, {});
  RETURN_IF_ERROR(CheckArguments(site, count, count));
  site.named = std::move(named);
  ExprPtr detections = site.args[0];
  const bool is_tracked = detections->type == Type::TrackedDetections();
  if (!is_tracked && detections->type != Type::Detections()) {
    site.args.resize(1);
    return WrongTypes(site);
  }

  // Given `track(x, options)`, the others do as that would. Given anything else that has ids, they
  // take those, and so can use only rows.
  const bool unwraps = detections->IsScalar(kTrack);
  TrackJob job = unwraps ? *detections->traits.tracking : TrackJob{.observe = TrackerInputExpr};
  job.output = output;
  job.is_linked = is_tracked && !unwraps;
  ASSIGN_OR_RETURN(const bool has_options, TakeLinkingOptions(site, job));
  if (is_tracked && has_options) return QueryError("these detections are already tracked");
  job.looks_between &= !job.is_linked;
  if (output == TrackOutput::kStays && site.named.contains("ground"))
    return QueryError("visits have no speed, and take no ground; tracks and crossings do");
  if (output != TrackOutput::kDetections) RETURN_IF_ERROR(TakePlacingOptions(site, job));
  if (has_boundary) {
    RETURN_IF_ERROR(TakeBoundary(site, job));
    ASSIGN_OR_RETURN(const Value has_ids,
                     TakeOption(site, std::string(kWithIdsOption), Type::Boolean(), true));
    job.has_ids = has_ids.As<bool>();
  }
  RETURN_IF_ERROR(CheckNoOptionIsLeft(site, output));
  if (is_tracked && output == TrackOutput::kDetections) return detections;

  // A thing with two labels would get two tracks. A model's call says itself whether it is merged.
  const auto is_model = [](const BoundExpr& part) {
    return part.function && part.function->signature().name == kModelFunction;
  };
  if (unwraps) detections = ExprPtr(detections->args[0]);
  if (!is_tracked && !Contains(detections, is_model))
    detections = MergedExpr(detections, BoxMerge::kLookAlikes);
  const std::string name = output == TrackOutput::kDetections ? std::string(kTrack) : site.name;
  const Kernel refuse =
      FailingKernel(job.type(), QueryError("track takes several rows, and cannot stand here"));
  BoundExpr call = *ScalarExpr(name, job.type(), {detections, DigestOfJob(job)}, refuse);
  call.written = absl::StrCat(name, "(", ToString(*detections), ")");
  call.traits = {.context = FunctionTraits::Context::kTrack,
                 .tracking = std::make_shared<const TrackJob>(job)};
  return std::make_shared<const BoundExpr>(std::move(call));
}

// (a value of the column's type, its name)
absl::StatusOr<ExprPtr> BindUnknownToSample(const CallSite& site) {
  const Type& type = site.args[0]->type;
  const absl::Status why =
      QueryError("ERROR tracks only a sample of the footage, and so cannot tell ",
                 site.args[1]->constant.Text(0), "; count by label, direction, time or metadata");
  return ScalarExpr(site.name, type, site.args, FailingKernel(type, why));
}

}  // namespace

void AddTracks(Registry& registry) {
  const auto add = [&](std::string_view name, TrackOutput output) {
    registry[std::string(name)] = [output](const CallSite& site) {
      return BindTracking(site, output);
    };
  };
  registry["unknown to a sample"] = BindUnknownToSample;
  add(kTrack, TrackOutput::kDetections);
  add("tracking for tracks", TrackOutput::kSightings);
  add("tracking for crossings", TrackOutput::kCrossings);
  add("tracking for visits", TrackOutput::kStays);
}

}  // namespace viva
