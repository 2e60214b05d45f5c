// `tracks`, `crossings` and `visits` unnest what a temporal operator finds from each row until the
// next. A crossing is whole there. Sightings, and stays in a zone, are grouped by their track.

#include "plan/table_functions/tracks.h"

#include "absl/strings/match.h"
#include "core/registry.h"
#include "plan/nodes.h"
#include "plan/planner.h"

namespace viva {
namespace {

Query UnnestTracking(const TableCall& call, std::string function, std::vector<Expr> args,
                     const std::vector<Expr>& options) {
  AppendAll(args, options);
  return call.rows.Unnest(Call(std::move(function), std::move(args)), std::string(kSighting));
}

Expr SightingColumn() { return Col(std::string(kSighting)); }

// The call's options that have one of these names.
std::vector<Expr> OptionsNamed(const TableCall& call,
                               std::initializer_list<std::string_view> names) {
  std::vector<Expr> options;
  std::ranges::copy_if(call.options, std::back_inserter(options), [&](const Expr& option) {
    return std::ranges::any_of(names, [&](std::string_view name) {
      return absl::EqualsIgnoreCase(NodeOf(option).argument_name, name);
    });
  });
  return options;
}

Expr OverSightings(std::string aggregate, std::vector<Expr> args = {}) {
  args.insert(args.begin(), SightingColumn());
  return Call(std::move(aggregate), std::move(args));
}

void AddFieldsOf(const Expr& whole, std::initializer_list<const char*> fields,
                 std::vector<Item>& items) {
  for (const char* field : fields) items.emplace_back(whole.Field(field).As(field));
}

// A row for each track: its id, the aggregates, and the metadata of the file that it starts in.
Query ByTrack(const Query& sightings, std::vector<Item> aggregates,
              const std::vector<Item>& metadata) {
  const Expr id = SightingColumn().Field("track_id");
  aggregates.emplace_back(id.As("track id"));
  for (const Item& column : metadata) {
    aggregates.emplace_back(Call(absl::StrCat(kSystemPrefix, "arg_min"),
                                 {column.expr, SightingColumn().Field("elapsed")})
                                .As(NodeOf(column.expr).name));
  }
  return sightings.GroupBy({id}).Select(aggregates);
}

Query SelectInOrder(const Query& rows, std::vector<Item> own, const std::vector<Item>& metadata) {
  AppendAll(own, metadata);
  return rows.Select(own).OrderBy({"video", "time", "track_id"});
}

// The columns of a track or of a visit, which `run` holds.
std::vector<Item> ColumnsOfRun(const Expr& run) {
  std::vector<Item> own = {run.Field("video").As("video"), Col("track id").As("track_id")};
  AddFieldsOf(
      run, {"label", "time_window", "time", "duration", "timestamp", "frame", "box", "score"}, own);
  return own;
}

absl::StatusOr<Query> ExpandTracks(const TableCall& call) {
  std::vector<Item> own = ColumnsOfRun(Col("a track"));
  own.emplace_back(Col("its path").As("path"));
  std::vector<Item> aggregates = {
      OverSightings("track of").As("a track"),
      OverSightings("path of", OptionsNamed(call, {"anchor"})).As("its path")};
  if (!OptionsNamed(call, {"ground"}).empty()) {
    aggregates.emplace_back(
        OverSightings("travel of", OptionsNamed(call, {"anchor", "ground", "metres"}))
            .As("its travel"));
    AddFieldsOf(Col("its travel"), {"distance", "speed"}, own);
  }
  const std::vector<Item> metadata = call.MetadataBeside(own);
  const Query tracks = ByTrack(SightingsOf(call, call.args[0], call.options), aggregates, metadata);
  return SelectInOrder(tracks, own, metadata);
}

// A sample tracks blocks by themselves, so it knows only how an event begins, and leaves out what
// would take following its track: the track's id, the order of the rows, and all of a visit's rest.
// The frame of the event's row tells the Estimate which block it is of.
Query SelectSampled(const TableCall& call, std::string function, std::vector<Item> own) {
  AppendAll(own, call.MetadataBeside(own));
  own.emplace_back(Col("frame").As("sampled frame"));
  std::vector<Expr> options = call.options;
  options.push_back(Lit(false).Named("with ids"));
  return UnnestTracking(call, std::move(function), call.args, options).Select(own);
}

Item UnknownToSample(const Expr& like, const char* column) {
  return Call("unknown to a sample", {like, Lit(column)}).As(column);
}

absl::StatusOr<Query> ExpandCrossings(const TableCall& call) {
  const Expr id = SightingColumn().Field("track_id");
  std::vector<Item> own = {"video",
                           call.is_estimated ? UnknownToSample(id, "track_id") : id.As("track_id")};
  AddFieldsOf(SightingColumn(),
              {"label", "direction", "time", "timestamp", "frame", "box", "score"}, own);
  if (!OptionsNamed(call, {"ground"}).empty()) AddFieldsOf(SightingColumn(), {"speed"}, own);
  if (call.is_estimated) return SelectSampled(call, "tracking for crossings", own);
  return SelectInOrder(UnnestTracking(call, "tracking for crossings", call.args, call.options), own,
                       call.MetadataBeside(own));
}

Query SampledVisits(const TableCall& call) {
  const Expr stay = SightingColumn();
  std::vector<Item> own = {"video"};
  AddFieldsOf(stay, {"label", "time", "timestamp"}, own);
  for (const char* column : {"track_id", "duration", "frame", "box"})
    own.push_back(UnknownToSample(stay.Field(column), column));
  own.push_back(UnknownToSample(stay.Field("time"), "score"));
  return SelectSampled(call, "tracking for visits", own).Where(stay.Field("enters"));
}

absl::StatusOr<Query> ExpandVisits(const TableCall& call) {
  if (call.is_estimated) return SampledVisits(call);
  std::vector<Item> own = ColumnsOfRun(Col("a visit"));
  // A track's visits may begin in several files, so each carries the metadata of its own.
  std::vector<Expr> metadata;
  for (const Item& column : call.MetadataBeside(own)) {
    metadata.push_back(column.expr);
    own.emplace_back(
        Col("a visit").Field(absl::StrCat(metadata.size())).As(NodeOf(column.expr).name));
  }
  const Query tracks = ByTrack(UnnestTracking(call, "tracking for visits", call.args, call.options),
                               {OverSightings("visits of", metadata).As("its visits")}, {});
  return SelectInOrder(tracks.Unnest(Col("its visits"), "a visit"), own, {});
}

const bool kTracksRegistered =
    RegisterTableFunction({"tracks", 1, ", and detections", "t, objects", ExpandTracks});
const bool kCrossingsRegistered = RegisterTableFunction(
    {"crossings", 2, ", detections, and a line", "t, objects, [[x, y], ...]", ExpandCrossings});
const bool kVisitsRegistered = RegisterTableFunction(
    {"visits", 2, ", detections, and a zone", "t, objects, [[x, y], ...]", ExpandVisits});

}  // namespace

Query SightingsOf(const TableCall& call, const Expr& detections, const std::vector<Expr>& options) {
  return UnnestTracking(call, "tracking for tracks", {detections}, options);
}

}  // namespace viva
