// The aggregates that make a track, or its visits, of its sightings; see core/tracking.h. Those of
// one file come in order of time, but a camera's files may come in any order.

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/detection.h"
#include "core/values.h"
#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/models/plates.h"
#include "functions/video/track_options.h"
#include "vision/tracking/ground.h"
#include "vision/tracking/label_votes.h"

namespace viva {
namespace {

// One row of a column of SightingType.
struct SightingRow {
  double Number(SightingField field) const { return all.child(field).data().doubles[row]; }
  bool Flag(SightingField field) const { return all.child(field).IsTrue(row); }
  std::string_view Text(SightingField field) const { return all.child(field).Text(row); }
  Value Get(SightingField field) const { return all.child(field).Get(row); }
  Box SmoothedBox() const {
    const auto corner = [&](std::size_t i) {
      return all.child(kSightingBox).child(i).data().doubles[row];
    };
    return {corner(0), corner(1), corner(2), corner(3)};
  }

  const Column& all;
  std::size_t row = 0;
};

// Sightings that follow each other, at first in one file.
struct SightingRun {
  explicit SightingRun(const SightingRow& first)
      : label(first.Text(kSightingLabel)),
        window{std::string(first.Text(kSightingVideo)), first.Number(kSightingTime)},
        timestamp(first.Get(kSightingTimestamp)),
        elapsed(first.Number(kSightingElapsed)),
        enters(first.Flag(kSightingEnters)) {}

  void Add(const SightingRow& now, const Detection& seen) {
    window.end = now.Number(kSightingTime) + now.Number(kSightingDuration);
    until = now.Number(kSightingUntil);
    const auto now_rank = RankInTrack(seen, now.Flag(kSightingIsWeak));
    if (!frame.is_null() && now_rank <= rank) return;
    rank = now_rank;
    frame = now.Get(kSightingFrame);
    best = seen;
  }

  void Append(const SightingRun& later) {
    if (later.window.video == window.video) window.end = later.window.end;
    until = later.until;
    if (later.rank > rank)
      std::tie(rank, frame, best) = std::tie(later.rank, later.frame, later.best);
  }

  // A value of RunType.
  Value ToValue() const {
    const double length = window.end - window.start;
    const double duration = until - elapsed > length + kTimeSlack ? until - elapsed : length;
    Value::List values = {window.video, label,     window, window.start,
                          duration,     timestamp, frame,  BoxStructOf(Ordered(best.box)),
                          best.score};
    values.insert(values.end(), metadata.begin(), metadata.end());
    return Value::Struct{.values = std::move(values)};
  }

  std::string label;
  Window window;         // The part that lies in the first file.
  Value::List metadata;  // Of that file.
  Value timestamp;
  double elapsed = 0;
  double until = 0;
  bool enters = false;
  std::tuple<bool, double, double> rank;
  Value frame;
  Detection best;
};

// The fields for the metadata in `args` are named by their places, from "1" on.
Type RunType(const ExprList& args) {
  std::vector<Field> fields = {
      {"video", Type::Text()},  {"label", Type::Text()},      {"time_window", Type::Window()},
      {"time", Type::Double()}, {"duration", Type::Double()}, {"timestamp", Type::Timestamp()},
      {"frame", Type::Image()}, {"box", BoxStructType()},     {"score", Type::Double()}};
  for (std::size_t i = 1; i < args.size(); ++i) fields.push_back({absl::StrCat(i), args[i]->type});
  return Type::Struct(std::move(fields));
}

// Gives the whole track, or with `kOfVisits` the list of its visits. The arguments after the
// sighting are columns of metadata.
template <bool kOfVisits>
class TrackRuns {
 public:
  static constexpr bool kTakesNulls = true;

  explicit TrackRuns(bool are_plates = false) : votes_(are_plates) {}

  void Add(std::span<const Column> args, std::size_t row) {
    if (args[0].IsNull(row)) return;
    const SightingRow now{args[0], row};
    if (runs_.empty() || now.Flag(kSightingEnters) ||
        now.Text(kSightingVideo) != runs_.back().window.video) {
      runs_.emplace_back(now);
      for (const Column& column : args.subspan(1)) runs_.back().metadata.push_back(column.Get(row));
    }
    const Value seen = now.Get(kSightingDetection);
    runs_.back().Add(now, seen.As<Detection>());
    if (!kOfVisits) votes_.Add(seen.As<Detection>(), now.Flag(kSightingIsWeak));
  }

  absl::StatusOr<Value> Finish() const {
    std::vector<SightingRun> runs = runs_;
    std::ranges::stable_sort(runs, {}, &SightingRun::elapsed);
    std::vector<SightingRun> whole;
    for (const SightingRun& run : runs) {
      if (whole.empty() || run.enters) {
        whole.push_back(run);
      } else {
        whole.back().Append(run);
      }
    }
    if (!kOfVisits && !whole.empty()) whole[0].label = votes_.winner();
    Value::List values;
    for (const SightingRun& run : whole) values.push_back(run.ToValue());
    if (kOfVisits) return values;
    return values.empty() ? Value() : values[0];
  }

 private:
  std::vector<SightingRun> runs_;
  LabelVotes votes_;
};

// Keeps every sighting. The planner drops an aggregate whose value nothing reads.
class TrackPoints {
 public:
  void Add(std::span<const Column> args, std::size_t row) {
    const SightingRow now{args[0], row};
    if (videos_.empty() || videos_.back() != now.Text(kSightingVideo))
      videos_.emplace_back(now.Text(kSightingVideo));
    points_.push_back(
        {.video = videos_.size() - 1,
         .frame = FromHandle(args[0].child(kSightingFrame).data().ints[row]).frame_number,
         .time = now.Number(kSightingTime),
         .clock = now.Number(kSightingClock),
         .box = now.SmoothedBox(),
         .score = args[0].child(kSightingDetection).child(kScoreField).data().doubles[row]});
  }

 protected:
  struct PathPoint {
    std::size_t video = 0;
    std::int64_t frame = 0;
    double time = 0;
    double clock = 0;
    Box box;
    double score = 0;
  };

  std::vector<PathPoint> InOrder() const {
    std::vector<PathPoint> points = points_;
    std::ranges::stable_sort(points, {}, &PathPoint::clock);
    return points;
  }
  const std::string& VideoOf(const PathPoint& point) const { return videos_[point.video]; }

 private:
  std::vector<std::string> videos_;
  std::vector<PathPoint> points_;
};

class TrackPathList : public TrackPoints {
 public:
  explicit TrackPathList(Point anchor) : anchor_(anchor) {}

  static Type type() {
    return Type::List(Type::Struct({{"video", Type::Text()},
                                    {"frame_number", Type::BigInt()},
                                    {"time", Type::Double()},
                                    {"x", Type::Double()},
                                    {"y", Type::Double()},
                                    {"box", BoxStructType()},
                                    {"score", Type::Double()}}));
  }

  absl::StatusOr<Value> Finish() const {
    Value::List path;
    for (const PathPoint& point : InOrder()) {
      const auto [x, y] = PointOf(point.box, anchor_);
      path.emplace_back(Value::Struct{.values = {VideoOf(point), point.frame, point.time, x, y,
                                                 BoxStructOf(point.box), point.score}});
    }
    return path;
  }

 private:
  Point anchor_;
};

class TrackTravel : public TrackPoints {
 public:
  TrackTravel(GroundPlane ground, Point anchor)
      : ground_(std::make_shared<const GroundPlane>(std::move(ground))), anchor_(anchor) {}

  static Type type() {
    return Type::Struct({{"distance", Type::Double()}, {"speed", Type::Double()}});
  }

  absl::StatusOr<Value> Finish() const {
    std::vector<TimedBox> path;
    for (const PathPoint& point : InOrder()) path.push_back({point.clock, point.box});
    const std::optional<GroundTravel> travel = ground_->Measure(path, anchor_);
    if (!travel) return Value::Struct{.values = Value::List(2)};
    return Value::Struct{
        .values = {travel->metres, travel->speed ? Value(*travel->speed) : Value()}};
  }

 private:
  std::shared_ptr<const GroundPlane> ground_;
  Point anchor_;
};

using MakeOfSightings = absl::StatusOr<BoundExpr> (*)(const ExprList& args, const TrackJob& job);

// The call has the sighting, and any options of TakePlacingOptions.
Binding OfSightings(MakeOfSightings make) {
  return [make](CallSite site) -> absl::StatusOr<ExprPtr> {
    TrackJob job;
    const bool has_options = !site.named.empty();
    RETURN_IF_ERROR(TakePlacingOptions(site, job));
    RETURN_IF_ERROR(CheckArguments(site, 1, 1));
    if (site.args[0]->type != SightingType()) return WrongTypes(site);
    if (has_options) site.args.push_back(DigestOfJob(job));
    return Aggregate(1, 2, [&](const CallSite& checked) { return make(checked.args, job); })(site);
  };
}

}  // namespace

void AddTrackSummaries(Registry& registry) {
  using Made = absl::StatusOr<BoundExpr>;
  registry["track of"] = OfSightings([](const ExprList& args, const TrackJob&) -> Made {
    return AggregateOf(RunType(args), args, TrackRuns<false>(HasPlateLabels(*args[0])));
  });
  registry["visits of"] = Aggregate(1, kAnyNumber, [](const CallSite& site) -> Made {
    if (site.args[0]->type != SightingType()) return WrongTypes(site);
    return AggregateOf(Type::List(RunType(site.args)), site.args, TrackRuns<true>());
  });
  registry["path of"] = OfSightings([](const ExprList& args, const TrackJob& job) -> Made {
    return AggregateOf(TrackPathList::type(), args, TrackPathList(job.anchor));
  });
  registry["travel of"] = OfSightings([](const ExprList& args, const TrackJob& job) -> Made {
    if (job.ground.picture.empty()) return QueryError("distance and speed need ground and metres");
    ASSIGN_OR_RETURN(GroundPlane ground, GroundPlane::Of(job.ground));
    return AggregateOf(TrackTravel::type(), args, TrackTravel(std::move(ground), job.anchor));
  });
}

}  // namespace viva
