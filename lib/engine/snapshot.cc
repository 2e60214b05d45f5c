#include "engine/snapshot.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>

#include "absl/time/clock.h"
#include "core/values.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/rewriting.h"
#include "store/chain.h"
#include "video/timing.h"

namespace viva {
namespace {

// Resolves each AT of a query to a past version of the catalog.
class AtResolver {
 public:
  AtResolver(Session& session, std::shared_ptr<const Catalog> present)
      : session_(session), present_(std::move(present)) {}

  absl::StatusOr<bool> Resolve(QueryNode& query) {
    bool changed = false;
    for (SourceNode& source : query.from) {
      if (!source.at) continue;
      if (source.kind != SourceNode::Kind::kTable && source.kind != SourceNode::Kind::kVideos)
        return At(QueryError("AT follows the name of a table"), source.position);
      RETURN_IF_ERROR(At(Resolve(*source.at), source.position));
      changed = true;
    }
    return changed;
  }

  std::shared_ptr<const Catalog> Finish() && {
    if (past_.empty()) return present_;
    auto all = std::make_shared<Catalog>(*present_);
    all->past = std::move(past_);
    return all;
  }

 private:
  absl::StatusOr<Value> ConstantIn(const Expr& expr, const Type& type) const {
    ASSIGN_OR_RETURN(const ExprPtr bound, BindOn({}, expr, session_.BindContextFor(*present_)));
    if (!bound->is_constant() || bound->value().is_null())
      return QueryError("AT takes a constant ", type.ToString());
    const Value value = bound->value();
    absl::StatusOr<Value> typed = value.Is<std::string>()
                                      ? ParseValue(value.As<std::string>(), type, session_.zone())
                                      : Conform(value, type, session_.zone());
    return typed.ok() ? typed : Prefixed(typed.status(), "in AT: ");
  }

  absl::Status Resolve(Moment& moment) {
    const bool is_version = moment.kind == Moment::Kind::kVersion;
    ASSIGN_OR_RETURN(const Value value,
                     ConstantIn(moment.value, is_version ? Type::BigInt() : Type::Timestamp()));
    const Chain chain(*session_.store().file);
    if (!is_version && value.As<absl::Time>() > absl::Now())
      return QueryError(value.ToString(), " is in the future");
    ASSIGN_OR_RETURN(const std::int64_t number,
                     is_version ? value.As<std::int64_t>() : chain.LastBy(value.As<absl::Time>()));
    ASSIGN_OR_RETURN(const std::optional<Chain::Version> version,
                     chain.Find(is_version ? number : std::min(number, present_->version)));
    if (!version || version->number > present_->version) {
      return is_version ? QueryError("there is no version ", number, "; the newest is ",
                                     present_->version, ", and SHOW VERSIONS lists them")
                        : QueryError("the database had no table yet at ", value.ToString());
    }
    ASSIGN_OR_RETURN(std::int64_t fragment,
                     session_.store().segments.fragments().LastBy(
                         is_version ? version->time : value.As<absl::Time>()));
    fragment = std::min(fragment, present_->last_fragment);

    moment.value = Lit(value);
    const auto is_same = [&](const auto& then) {
      return then->version == version->number && then->last_fragment == fragment;
    };
    moment.past = std::ranges::find_if(past_, is_same) - past_.begin();
    if (moment.past < past_.size()) return absl::OkStatus();
    ASSIGN_OR_RETURN(Catalog then, session_.store().catalog.At(version->number, fragment));
    then.pins_functions = true;
    for (Table& table : then.tables) table.indexes.clear();  // Their files follow the present.
    past_.push_back(std::make_shared<const Catalog>(std::move(then)));
    return absl::OkStatus();
  }

  Session& session_;
  const std::shared_ptr<const Catalog> present_;
  std::vector<std::shared_ptr<const Catalog>> past_;
};

// Adds the spans of the last `count` rows of the videos, by the wall clock and then by arrival.
absl::Status AddLastRows(std::vector<const Video*> videos, const Table& table, std::size_t count,
                         const VideoSource& video_source, std::vector<FrameSpan>& spans) {
  using Row = std::tuple<absl::Time, std::int64_t, std::int64_t, const Video*>;
  const auto latest = [](const Video* video) {
    return std::pair(EndOf(*video).value_or(absl::InfinitePast()), video->arrival);
  };
  std::ranges::sort(videos, std::greater(), latest);
  std::vector<Row> rows;  // The latest is first.
  for (const Video* video : videos) {
    if (rows.size() == count && (count == 0 || latest(video) < std::pair(std::get<0>(rows.back()),
                                                                         std::get<1>(rows.back()))))
      break;
    ASSIGN_OR_RETURN(const Timing timing, Timing::Of(*video, table.fps, video_source));
    for (std::size_t row = timing.rows() - std::min(count, timing.rows()); row < timing.rows();
         ++row) {
      const std::int64_t frame = timing.FrameOf(row);
      rows.emplace_back(video->Start().value_or(absl::InfinitePast()) +
                            absl::Seconds(video->ElapsedAt(timing.timeline.Time(frame))),
                        video->arrival, frame, video);
    }
    std::ranges::sort(rows, std::greater());
    rows.resize(std::min(count, rows.size()));
  }
  std::map<const Video*, std::int64_t> firsts;
  for (const auto& [time, arrival, frame, video] : rows) firsts[video] = frame;
  for (const auto& [video, frame] : firsts) spans.push_back({video, frame, video->segment.frames});
  return absl::OkStatus();
}

absl::StatusOr<Expr> IsInWindow(const std::string& name, const Table& table,
                                const StreamWindow& window, const VideoSource& video_source) {
  RETURN_IF_ERROR(CheckWindow(window, table));
  if (window.slide)
    return QueryError("SLIDE is for a subscription; without it, RANGE gives the latest window");
  if (window.seconds) {
    absl::Time end = absl::UnixEpoch();
    for (const Video& video : table.videos) end = std::max(end, EndOf(video).value_or(end));
    return Col(name, "timestamp") >=
           Lit(std::max(absl::UnixEpoch(), end - absl::Seconds(*window.seconds)));
  }
  std::map<std::vector<std::string>, std::vector<const Video*>> partitions;
  for (const Video& video : table.videos) {
    std::vector<std::string> key;
    for (const std::string& column : window.partition_by) {
      const auto value = video.metadata.find(column);
      key.push_back(absl::EqualsIgnoreCase(column, "video") ? video.source
                    : value == video.metadata.end()         ? ""
                                                            : "=" + value->second.ToString());
    }
    partitions[key].push_back(&video);
  }
  std::vector<FrameSpan> spans;
  for (auto& [key, videos] : partitions)
    RETURN_IF_ERROR(
        AddLastRows(std::move(videos), table, window.rows.value_or(0), video_source, spans));
  return IsInSpans(name, spans);
}

absl::Status ApplyWindowAndSample(QueryNode& query, std::size_t index, const Catalog& catalog,
                                  const VideoSource& video_source) {
  SourceNode& source = query.from[index];
  if (source.kind != SourceNode::Kind::kTable)
    return QueryError("a window or SAMPLE follows the name of a video table");
  ASSIGN_OR_RETURN(const Table* table, TableIn(catalog, source));
  if (!table->holds_video())
    return QueryError("a window or SAMPLE is on a video table, and ", table->name,
                      " is an ordinary one");
  Expr passes = true;
  if (const std::optional<StreamWindow> window = std::exchange(source.window, {})) {
    ASSIGN_OR_RETURN(passes, IsInWindow(source.name(), *table, *window, video_source));
  }
  if (const std::optional<double> percent = std::exchange(source.sample, {})) {
    if (!(*percent >= 0 && *percent <= 100))
      return QueryError("SAMPLE takes from 0 to 100 PERCENT, not ", *percent);
    passes = passes && Call("IS SAMPLED", {Col(source.name(), "video"),
                                           Col(source.name(), "frame_number"), *percent});
  }
  Restrict(query, index, passes);
  return absl::OkStatus();
}

}  // namespace

std::int64_t FramesBefore(const Timeline& timeline, double time) {
  const auto frames = std::views::iota(std::size_t{0}, timeline.frames());
  return std::ranges::partition_point(frames,
                                      [&](std::size_t i) { return timeline.Time(i) < time; }) -
         frames.begin();
}

std::optional<absl::Time> EndOf(const Video& video) {
  const std::optional<absl::Time> start = video.Start();
  const double seconds = video.ElapsedAt(video.segment.duration);
  return start ? *start + absl::Microseconds(std::llround(seconds * 1e6)) : start;
}

absl::Status CheckWindow(const StreamWindow& window, const Table& table) {
  constexpr double kShortest = 0.001;
  constexpr double kLongest = 3e9;
  if (window.seconds ? window.rows || !window.partition_by.empty() : !window.rows || window.slide)
    return QueryError("a window is either a RANGE, with any SLIDE, or ROWS, with any PARTITION BY");
  for (const std::optional<double> seconds : {window.seconds, window.slide}) {
    if (seconds && !(*seconds >= kShortest && *seconds <= kLongest))
      return QueryError("RANGE and SLIDE take from a millisecond to 95 years, not ", *seconds,
                        " seconds");
  }
  if (window.rows.value_or(0) < 0) return QueryError("ROWS cannot be negative");
  for (const std::string& column : window.partition_by) {
    if (!absl::EqualsIgnoreCase(column, "video") && !FindNamed(table.metadata, column))
      return Prefixed(UnknownNameAmong("metadata column", column, table.metadata),
                      "PARTITION BY takes video or metadata: ");
  }
  for (const Video& video : table.videos) {
    if (window.seconds && !video.Start())
      return QueryError("RANGE goes by timestamp, and ", video.source,
                        " has none; give it a recorded_at");
  }
  return absl::OkStatus();
}

Expr IsInSpans(const std::string& table, std::span<const FrameSpan> spans) {
  if (spans.empty()) return false;
  std::vector<Expr> videos;
  std::map<std::pair<std::int64_t, std::optional<std::int64_t>>, std::vector<Expr>> alike;
  for (const auto& [video, begin, end] : spans) {
    videos.emplace_back(video->source);
    alike[{begin, end < video->segment.frames ? std::optional(end) : std::nullopt}].emplace_back(
        video->source);
  }
  const Expr frame = Col(table, "frame_number");
  std::vector<Expr> branches;
  for (auto& [frames, sources] : alike) {
    const Expr is_in = Col(table, "video").In(std::move(sources)) && frame >= frames.first;
    branches.push_back(frames.second ? is_in && frame < *frames.second : is_in);
  }
  // The test of the video alone lets a scan skip the other videos.
  return branches.size() == 1 ? branches[0]
                              : Col(table, "video").In(std::move(videos)) &&
                                    internal::MakeOperator("OR", std::move(branches));
}

void Restrict(QueryNode& query, std::size_t source, const Expr& condition) {
  SourceNode& table = query.from[source];
  // No join drops or adds rows of the first source by what WHERE says of them.
  if (table.column_names.empty() && (source == 0 || table.join == JoinKind::kInner)) {
    query.where = query.where ? condition && *query.where : condition;
    return;
  }
  const SourceNode inner{.table = table.table,
                         .alias = table.alias,
                         .position = table.position,
                         .at = std::exchange(table.at, {}),
                         .window = std::exchange(table.window, {}),
                         .sample = std::exchange(table.sample, {})};
  table.alias = inner.name();
  table.table.clear();
  table.kind = SourceNode::Kind::kSubqueries;
  table.subqueries = {SharedNodeOf(MakeQuery({.from = {inner}, .where = condition}))};
}

absl::StatusOr<Snapshot> TakeSnapshot(Session& session, const Query& query,
                                      std::shared_ptr<const Catalog> present) {
  if (!present) {
    ASSIGN_OR_RETURN(present, session.catalog());
  }
  AtResolver resolver(session, std::move(present));
  const auto resolve = [&](QueryNode& node) { return resolver.Resolve(node); };
  ASSIGN_OR_RETURN(const Query dated, Rewrite(query, {.query = resolve}));
  const std::shared_ptr<const Catalog> catalog = std::move(resolver).Finish();
  const auto narrow = [&](QueryNode& node) -> absl::StatusOr<bool> {
    bool changed = false;
    for (std::size_t i = 0; i < node.from.size(); ++i) {
      if (!node.from[i].window && !node.from[i].sample) continue;
      RETURN_IF_ERROR(At(ApplyWindowAndSample(node, i, *catalog, session.video_source()),
                         node.from[i].position));
      changed = true;
    }
    return changed;
  };
  ASSIGN_OR_RETURN(const Query plain, Rewrite(dated, {.query = narrow}));
  return Snapshot{catalog, plain, dated};
}

}  // namespace viva
