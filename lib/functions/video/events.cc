#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>

#include "core/detection.h"
#include "functions/aggregate/accumulators.h"
#include "functions/coercion.h"
#include "functions/scalar/geometry.h"
#include "functions/video/video_functions.h"

namespace viva {
namespace {

enum EventArgument : std::uint8_t {
  kFrameArgument,
  kVideoArgument,
  kTimeArgument,
  kDurationArgument,
  kTimestampArgument,
  kSeenArgument
};

// One box of a track.
struct Sighting {
  Sighting(std::span<const Column> args, std::size_t row)
      : frame(args[kFrameArgument].Get(row)),
        time(args[kTimeArgument].data().doubles[row]),
        end(time + args[kDurationArgument].data().doubles[row]),
        timestamp(args[kTimestampArgument].Get(row)),
        seen(args[kSeenArgument].Get(row).As<Detection>()) {
    seen.box = Ordered(seen.box);
  }

  void KeepBest(const Sighting& other) {
    if (std::pair(other.seen.score, Area(other.seen.box)) > std::pair(seen.score, Area(seen.box)))
      *this = other;
  }

  Value frame;
  double time;
  double end;
  Value timestamp;
  Detection seen;
};

class LabelVotes {
 public:
  void Add(const Detection& seen) {
    auto& [count, scores] = votes_[seen.label];
    ++count;
    scores += seen.score;
  }

  // The most frequent label. The sum of the scores breaks a tie.
  const std::string& winner() const {
    return std::ranges::max_element(votes_, {}, [](const auto& vote) { return vote.second; })
        ->first;
  }

 private:
  std::map<std::string, std::pair<std::int64_t, double>> votes_;
};

// The line or the zone that tracks are tested against.
struct Boundary {
  // The width of a sighting's frame over its height.
  double AspectOf(const Sighting& sighting) const {
    const Video* video = catalog->FindVideo(sighting.frame.As<FrameRef>().video_id);
    return video ? static_cast<double>(video->segment.width) / video->segment.height : 1;
  }

  const Catalog* catalog = nullptr;
  Shape shape;
  Point anchor;
  double margin = 0;  // Hysteresis, in sizes of the box, so that jitter makes no events.
};

Value EventOf(Value::List fields, const Sighting& best) {
  fields.insert(fields.end(), {best.frame, BoxStructOf(best.seen.box), best.seen.score});
  return Value::Struct{.values = std::move(fields)};
}

// A track has crossed once it is clear of the line on the other side, or ends there.
class Crossings {
 public:
  static constexpr bool kTakesNulls = true;  // The timestamp may be NULL.

  explicit Crossings(std::shared_ptr<const Boundary> line) : line_(std::move(line)) {}

  void Add(std::span<const Column> args, std::size_t row) {
    if (args[kSeenArgument].IsNull(row)) return;
    const Sighting now(args, row);
    labels_.Add(now.seen);
    if (!best_) best_ = now;
    best_->KeepBest(now);

    const Box& box = now.seen.box;
    const Point a = line_->shape[0];
    const Point b = line_->shape[1];
    const Point at = PointOf(box, line_->anchor);
    const int side = SideOf(at);
    if (side == 0) return;
    if (last_ && SideOf(*last_) != side && PassesBetweenEnds(*last_, at)) {
      net_ += side;
      latest_ = {now.time, now.timestamp};
    }
    last_ = at;
    const double thickness =
        (std::abs(b.y - a.y) * (box.x2 - box.x1) + std::abs(b.x - a.x) * (box.y2 - box.y1)) /
        std::hypot(b.x - a.x, b.y - a.y);
    if (std::abs(SignedDistance(at, a, b)) < line_->margin * thickness) return;
    was_clear_ = true;
    if (net_ != 0) events_.push_back(Pending());
    net_ = 0;
  }

  absl::StatusOr<Value> Finish() const {
    std::vector<Event> all = events_;
    if (was_clear_ && net_ != 0) all.push_back(Pending());
    Value::List events;
    for (const auto& [time, timestamp, to_right] : all) {
      const char* direction = Direction(to_right, line_->AspectOf(*best_));
      events.push_back(EventOf({labels_.winner(), direction, time, timestamp}, *best_));
    }
    return events;
  }

 private:
  struct Event {
    double time = 0;
    Value timestamp;
    bool to_right = false;
  };

  Event Pending() const { return {latest_.time, latest_.timestamp, net_ > 0}; }

  // 1 to the right, -1 to the left, and 0 on the line. No box passes the frame's edge, so to reach
  // a line that lies along it is to be beyond.
  int SideOf(Point point) const {
    const Point a = line_->shape[0];
    const Point b = line_->shape[1];
    const auto is_edge = [](double one, double other) {
      return one == other && (one == 0 || one == 1);
    };
    double distance = SignedDistance(point, a, b);
    if (std::abs(distance) <= kOnOutline) {
      if (!is_edge(a.x, b.x) && !is_edge(a.y, b.y)) return 0;
      distance = -SignedDistance({0.5, 0.5}, a, b);
    }
    return distance > 0 ? 1 : -1;
  }

  bool PassesBetweenEnds(Point from, Point to) const {
    const auto [least, most] = std::minmax(
        {SignedDistance(line_->shape[0], from, to), SignedDistance(line_->shape[1], from, to)});
    return least <= kOnOutline && most >= -kOnOutline;
  }

  // The direction of a crossing on the screen, whichever end of the line comes first.
  const char* Direction(bool to_right, double aspect) const {
    const double across = aspect * (line_->shape[1].x - line_->shape[0].x);
    const double down = line_->shape[1].y - line_->shape[0].y;
    if (std::abs(across) + kOnOutline >= std::abs(down))
      return to_right == (across > 0) ? "down" : "up";
    return to_right == (down > 0) ? "left" : "right";
  }

  std::shared_ptr<const Boundary> line_;
  LabelVotes labels_;
  std::optional<Sighting> best_;
  std::optional<Point> last_;
  bool was_clear_ = false;
  int net_ = 0;  // Moves over the line to the right, less those back, since last clear of it.
  Event latest_;
  std::vector<Event> events_;
};

// A visit lasts until the track is clear of the zone, or ends.
class Visits {
 public:
  static constexpr bool kTakesNulls = true;

  explicit Visits(std::shared_ptr<const Boundary> zone) : zone_(std::move(zone)) {}

  void Add(std::span<const Column> args, std::size_t row) {
    if (args[kSeenArgument].IsNull(row)) return;
    const Sighting now(args, row);
    labels_.Add(now.seen);
    const Point at = PointOf(now.seen.box, zone_->anchor);
    if (!IsInside(at, zone_->shape)) {
      is_visiting_ = is_visiting_ && IsWithinMargin(at, now);
      return;
    }
    if (!std::exchange(is_visiting_, true))
      visits_.push_back(
          {{std::string(args[kVideoArgument].Text(row)), now.time}, now.timestamp, now});
    visits_.back().window.end = now.end;
    visits_.back().best.KeepBest(now);
  }

  absl::StatusOr<Value> Finish() const {
    Value::List events;
    for (const auto& [window, timestamp, best] : visits_)
      events.push_back(EventOf(
          {labels_.winner(), window, window.start, window.end - window.start, timestamp}, best));
    return events;
  }

 private:
  struct Visit {
    Window window;
    Value timestamp;
    Sighting best;
  };

  bool IsWithinMargin(Point at, const Sighting& sighting) const {
    const double aspect = zone_->AspectOf(sighting);
    Shape zone = zone_->shape;
    for (Point& corner : zone) corner.x *= aspect;
    return DistanceToOutline({aspect * at.x, at.y}, zone) <
           zone_->margin * std::sqrt(aspect * Area(sighting.seen.box));
  }

  std::shared_ptr<const Boundary> zone_;
  LabelVotes labels_;
  bool is_visiting_ = false;
  std::vector<Visit> visits_;
};

// The call's arguments are those of EventArgument, and then the shape and its options.
template <typename State>
Binding Events(const Catalog& catalog, ShapeKind kind, std::vector<Field> fields) {
  fields.insert(fields.begin(), {"label", Type::Text()});
  fields.insert(fields.end(), {{"timestamp", Type::Timestamp()},
                               {"frame", Type::Image()},
                               {"box", BoxStructType()},
                               {"score", Type::Double()}});
  const Type type = Type::List(Type::Struct(std::move(fields)));
  return [=, &catalog](CallSite site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(const ExprPtr anchor, TakeAnchor(site));
    ASSIGN_OR_RETURN(const Value margin, TakeOption(site, "margin", Type::Double(), 0.25));
    if (!site.named.empty())
      return UnknownName("parameter", site.named.begin()->first,
                         std::vector<std::string>{"anchor", "margin"});
    RETURN_IF_ERROR(CheckArguments(site, kSeenArgument + 2, kSeenArgument + 2));
    const std::array expected = {Type::Image(),  Type::Text(),      Type::Double(),
                                 Type::Double(), Type::Timestamp(), Type::TrackedDetection()};
    if (!std::ranges::equal(std::span(site.args).first(expected.size()), expected, {},
                            &BoundExpr::type))
      return WrongTypes(site);
    if (!(margin.As<double>() >= 0)) return QueryError("margin is 0 or more, in sizes of the box");
    ASSIGN_OR_RETURN(const ExprPtr given, ShapeOf(site.args.back(), kind));
    if (!given->is_constant() || given->constant.IsNull(0))
      return QueryError("a line or a zone must be a constant here");
    ASSIGN_OR_RETURN(Shape shape, ShapeIn(given->constant, 0, kind));
    const State empty(std::make_shared<Boundary>(Boundary{
        &catalog, std::move(shape), AnchorNamed(anchor->constant.Text(0)), margin.As<double>()}));
    site.args.insert(site.args.end(), {anchor, ConstantExpr(Type::Double(), margin)});
    return Aggregate(0, kAnyNumber, [&](const CallSite& checked) {
      return AggregateOf(type, checked.args, empty);
    })(site);
  };
}

}  // namespace

void AddEvents(const Catalog& catalog, Registry& registry) {
  registry["crossings of"] = Events<Crossings>(
      catalog, ShapeKind::kLine, {{"direction", Type::Text()}, {"time", Type::Double()}});
  registry["visits of"] = Events<Visits>(
      catalog, ShapeKind::kPolygon,
      {{"time_window", Type::Window()}, {"time", Type::Double()}, {"duration", Type::Double()}});
}

}  // namespace viva
