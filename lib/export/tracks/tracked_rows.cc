#include "export/tracks/tracked_rows.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "core/names.h"
#include "engine/engine.h"
#include "export/tracks/cached_query.h"
#include "functions/scalar/geometry.h"
#include "viva/footage.h"

namespace viva {
namespace {

// The columns by which a row of the result is recognised among those of its call. Those after
// kTellingColumns do not tell a row by themselves.
constexpr auto kMatchedColumns = std::to_array<std::string_view>(
    {"track_id", "time", "time_window", "timestamp", "video", "direction", "label"});
constexpr std::size_t kTellingColumns = 4;

absl::StatusOr<TrackedRows::Call> DescribeTrackingCall(const TrackingCall& call,
                                                       const BindContext& context) {
  TrackedRows::Call described{call.kind};
  const std::vector<Expr>& args = call.source.rows[0];
  for (const Expr& arg : args) {
    if (!absl::EqualsIgnoreCase(NodeOf(arg).argument_name, "anchor")) continue;
    ASSIGN_OR_RETURN(const ExprPtr anchor, BindOn({}, arg.Named(""), context));
    described.anchor = AnchorNamed(absl::AsciiStrToLower(anchor->value().ToString()));
  }
  if (call.kind == TrackingCall::Kind::kTracks) return described;
  ASSIGN_OR_RETURN(const ExprPtr given, BindOn({}, args[1], context));
  ASSIGN_OR_RETURN(const ExprPtr shape, ShapeOf(given, ShapeKind::kEither));
  if (shape->is_constant()) {
    ASSIGN_OR_RETURN(described.shape, ShapeIn(shape->constant, 0, ShapeKind::kEither));
  }
  return described;
}

// Finds the call, the track and the event behind each row of a result.
class RowTracer {
 public:
  RowTracer(Session& session, const Result& result, const internal::ResultData& data)
      : session_(session), result_(result), data_(data), locator_(data) {
    for (const std::string_view name : kMatchedColumns) {
      if (const Field* column = FindNamed(result.columns(), name)) matched_.push_back(column);
    }
  }

  absl::StatusOr<TrackedRows> Trace(const QueryNode& query,
                                    const std::vector<TrackingCall>& calls) && {
    const std::optional<QueryNode> again = WithOrigins(query);
    absl::Status status = again ? AddCandidates(*again) : QueryError("its rows are groups");
    if (status.code() == kStopped || IsFatal(status)) return status;
    // A query that groups its rows, or that gives others by now, is matched with all of its calls'.
    if (!status.ok() || !MatchRows()) {
      const auto is_selected = [&](auto name) { return FindNamed(result_.columns(), name); };
      if (std::ranges::none_of(std::span(kMatchedColumns).first(kTellingColumns), is_selected))
        return QueryError("its rows do not say which tracks they are of; select track_id");
      candidates_.clear();
      for (std::size_t i = 0; i < calls.size(); ++i)
        RETURN_IF_ERROR(AddCandidates(AllWithOrigins(calls[i], i)));
      MatchRows();
    }
    for (std::size_t i = 0; i < calls.size(); ++i) {
      ASSIGN_OR_RETURN(tracked_.calls.emplace_back(),
                       DescribeTrackingCall(calls[i], session_.BindContextFor(*data_.catalog)));
      RETURN_IF_ERROR(AddPaths(calls[i], i));
    }
    return std::move(tracked_);
  }

 private:
  using Origin = std::array<Value, kOriginColumns>;

  // `value_in(column)` gives the row's value in the column that is named like this one.
  std::string KeyOf(const auto& value_in) const {
    std::string key;
    for (const Field* column : matched_) absl::StrAppend(&key, value_in(*column).ToString(), "\n");
    return key;
  }

  absl::Status AddCandidates(const QueryNode& query) {
    const auto add = [&](std::span<const Field> columns, const Batch& batch, std::size_t row) {
      Origin origin;
      for (std::size_t i = 0; i < origin.size(); ++i)
        origin[i] = batch.columns[columns.size() - origin.size() + i].Get(row);
      const auto value_in = [&](const Field& column) {
        const Field* same = FindNamed(columns, column.name);
        return same ? batch.columns[same - columns.data()].Get(row) : Value();
      };
      candidates_.emplace(KeyOf(value_in), std::move(origin));
    };
    return RunFromCache(session_, data_, query, add);
  }

  // Gives each row of the result the first candidate like it. Returns whether all have one.
  bool MatchRows() {
    tracked_ = {};
    things_.clear();
    bool has_all = true;
    for (std::size_t row = 0; row < result_.size(); ++row) {
      const std::string key = KeyOf([&](const Field& column) {
        return result_.Get(row, &column - result_.columns().data());
      });
      const auto found = candidates_.lower_bound(key);
      const bool is_found = found != candidates_.end() && found->first == key;
      tracked_.rows.push_back(is_found ? RowFrom(candidates_.extract(found).mapped(), row)
                                       : std::nullopt);
      has_all &= is_found;
    }
    return has_all;
  }

  std::optional<TrackedRows::Row> RowFrom(const Origin& origin, std::size_t row) {
    const auto text = [&](OriginColumn i) {
      return origin[i].is_null() ? "" : origin[i].ToString();
    };
    const auto seconds = [&](OriginColumn i) {
      return origin[i].Is<double>() ? origin[i].As<double>() : 0;
    };
    const Video* video = locator_.Find(text(kOriginVideo));
    if (!video || !origin[kOriginTrackId].Is<std::int64_t>()) return std::nullopt;
    const std::size_t call = origin[kOriginCall].As<std::int64_t>();
    const auto [thing, is_new] = things_.try_emplace(
        {call, origin[kOriginTrackId].As<std::int64_t>()}, tracked_.things.size());
    if (is_new)
      tracked_.things.push_back({static_cast<std::int64_t>(row) + 1, text(kOriginLabel), call});
    return TrackedRows::Row{call,
                            thing->second,
                            video,
                            seconds(kOriginTime),
                            seconds(kOriginDuration),
                            text(kOriginDirection)};
  }

  absl::Status AddPaths(const TrackingCall& call, std::size_t place) {
    std::set<std::string> sources;
    for (const auto& row : tracked_.rows) {
      if (row && row->call == place) sources.insert(row->video->source);
    }
    if (sources.empty()) return absl::OkStatus();
    const auto add = [&](std::span<const Field>, const Batch& batch, std::size_t row) {
      const auto thing = things_.find({place, batch.columns[0].Get(row).As<std::int64_t>()});
      const Video* video = locator_.Find(batch.columns[1].Text(row));
      if (thing == things_.end() || !video) return;
      std::vector<VideoPath>& paths = tracked_.things[thing->second].paths;
      paths = ReadPath(batch.columns[2].Get(row), *video, *data_.catalog, locator_);
      if (paths.size() == 1) paths[0].end = batch.columns[3].Get(row).As<Window>().end;
    };
    QueryNode tracks = TracksBehind(call);
    tracks.select = {Col("track_id"), Col("video"), Col("path"), Col("time_window")};
    tracks.where = Col("video").In(std::vector<Expr>(sources.begin(), sources.end()));
    RETURN_IF_ERROR(RunFromCache(session_, data_, tracks, add));
    const auto lacks_path = [&](const auto& one) { return one.call == place && one.paths.empty(); };
    if (std::ranges::none_of(tracked_.things, lacks_path)) return absl::OkStatus();
    tracks.where.reset();  // A track began in an earlier file.
    return RunFromCache(session_, data_, tracks, add);
  }

  Session& session_;
  const Result& result_;
  const internal::ResultData& data_;
  FrameLocator locator_;
  std::vector<const Field*> matched_;
  std::multimap<std::string, Origin> candidates_;  // By key, and then in the order of their rows.
  std::map<std::pair<std::size_t, std::int64_t>, std::size_t> things_;  // By call and track_id.
  TrackedRows tracked_;
};

// Takes each row for a thing of this call, of which only the row's own columns tell.
absl::StatusOr<TrackedRows> FromOwnColumns(const Result& result, const internal::ResultData& data,
                                           TrackedRows::Call call) {
  const auto text = [&](std::size_t row, std::string_view name) {
    const Field* column = FindNamed(result.columns(), name);
    const Value value = column ? result.Get(row, column - result.columns().data()) : Value();
    return value.Is<std::string>() ? value.As<std::string>() : "";
  };
  FrameLocator locator(data);
  const std::optional<std::size_t> path = PathColumnOf(result);
  const Footage footage(result);
  ASSIGN_OR_RETURN(const auto places, footage.Locate(0, footage.has_places() ? result.size() : 0));
  TrackedRows tracked{.calls = {std::move(call)}};
  tracked.rows.resize(result.size());
  for (std::size_t row = 0; row < result.size(); ++row) {
    const Video* video = VideoOfRow(result, row, locator);
    if (!video) continue;
    const Value steps = path ? result.Get(row, *path) : Value();
    auto paths = ReadPath(steps, *video, *data.catalog, locator);
    const std::optional<Footage::Place> place = places.empty() ? std::nullopt : places[row];
    const Window window = place ? place->window : Window();
    const bool is_track = tracked.calls[0].kind == TrackingCall::Kind::kTracks && !paths.empty();
    tracked.rows[row] = {0,
                         tracked.things.size(),
                         is_track ? paths[0].video : video,
                         is_track ? paths[0].start() : window.start,
                         window.end - window.start,
                         text(row, "direction")};
    tracked.things.push_back(
        {static_cast<std::int64_t>(row) + 1, text(row, "label"), 0, std::move(paths)});
  }
  return tracked;
}

}  // namespace

absl::StatusOr<TrackedRows> TrackedRows::Of(const Result& result, const internal::ResultData& data,
                                            const RunOptions& options) {
  if (!data.query) return TrackedRows();
  absl::Status failure;
  std::optional<TrackedRows::Call> only_call;
  const bool has_paths = PathColumnOf(result).has_value();
  const QueryNode& query = NodeOf(*data.query);
  if (const std::vector<TrackingCall> calls = TrackingCallsIn(query); !calls.empty()) {
    const auto trace = [&](Session& session) -> absl::StatusOr<TrackedRows> {
      absl::StatusOr<TrackedRows> traced = RowTracer(session, result, data).Trace(query, calls);
      if (!IsFatal(traced.status()) || has_paths) return traced;
      session.Log(LogLevel::kWarning, "the things of these rows cannot be drawn, since ",
                  traced.status().message());
      if (calls.size() == 1) {
        ASSIGN_OR_RETURN(only_call,
                         DescribeTrackingCall(calls[0], session.BindContextFor(*data.catalog)));
      }
      return traced;
    };
    const std::shared_ptr<Engine> engine = data.engine.lock();
    absl::StatusOr<TrackedRows> traced =
        engine ? engine->Run(options, trace) : StorageError("the database is closed");
    if (traced.ok() || traced.status().code() == kStopped) return traced;
    failure = traced.status();
  }
  if (!has_paths && !only_call) return TrackedRows{.failure = failure};
  ASSIGN_OR_RETURN(TrackedRows own, FromOwnColumns(result, data, only_call.value_or(Call())));
  if (!has_paths) own.failure = failure;
  return own;
}

std::vector<TrackedRows::Stretch> TrackedRows::StretchesOf(const Row& row) const {
  const std::vector<VideoPath>& paths = things[row.thing].paths;
  std::vector<Stretch> stretches;
  double from = row.time;
  double left = row.duration;
  for (auto path = std::ranges::find(paths, row.video, &VideoPath::video);
       path != paths.end() && left > kRounding; ++path) {
    stretches.push_back({&*path, from, from + left});
    left -= path->video->segment.duration - std::exchange(from, 0);
  }
  return stretches;
}

std::optional<std::size_t> PathColumnOf(const Result& result) {
  const auto found = std::ranges::find_if(result.columns(), IsPathColumn);
  if (found == result.columns().end()) return std::nullopt;
  return found - result.columns().begin();
}

const Video* VideoOfRow(const Result& result, std::size_t row, FrameLocator& locator) {
  const std::vector<Field>& columns = result.columns();
  for (const Type::Kind kind : {Type::Kind::kWindow, Type::Kind::kImage, Type::Kind::kText}) {
    const auto found = std::ranges::find_if(columns, [&](const Field& column) {
      return column.type.kind() == kind &&
             (kind != Type::Kind::kText || absl::EqualsIgnoreCase(column.name, "video"));
    });
    if (found == columns.end()) continue;
    const Value value = result.Get(row, found - columns.begin());
    if (value.Is<FrameRef>()) return locator.VideoOf(value.As<FrameRef>()).value_or(nullptr);
    if (value.Is<Window>()) return locator.Find(value.As<Window>().video);
    return value.Is<std::string>() ? locator.Find(value.As<std::string>()) : nullptr;
  }
  return nullptr;
}

}  // namespace viva
