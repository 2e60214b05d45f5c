// `crossings` and `visits` unnest the tracked detections, group them by track, aggregate each
// track's events into a list, and unnest that.

#include "core/tracking.h"
#include "plan/nodes.h"
#include "plan/planner.h"
#include "plan/table_functions/table_function.h"

namespace viva {
namespace {

Query EventsOf(const TableCall& call, const std::string& aggregate,
               std::vector<std::string> fields) {
  std::vector<Item> own = {Col("track id").As("track_id")};
  fields.insert(fields.end(), {"timestamp", "frame", "box", "score"});
  for (const std::string& field : fields) own.emplace_back(Col("an event").Field(field).As(field));
  const std::vector<Item> metadata = call.MetadataBeside(own);

  const Expr seen = Col("a sighting");
  std::vector<Expr> inputs = {Col("frame"),     Col("video"), Col("time"), Col("duration"),
                              Col("timestamp"), seen,         call.args[1]};
  AppendAll(inputs, call.options);
  std::vector<Item> groups = {"video"};
  AppendAll(groups, metadata);
  groups.emplace_back(seen.Field("track_id").As("track id"));
  std::vector<Item> tracks = groups;
  tracks.emplace_back(Call(aggregate, std::move(inputs)).As("its events"));
  own.insert(own.begin(), "video");
  AppendAll(own, metadata);
  return call.rows.Unnest(Call(absl::StrCat(kSystemPrefix, kTrack), {call.args[0]}), "a sighting")
      .GroupBy(groups)
      .Select(tracks)
      .Unnest(Col("its events"), "an event")
      .Select(own)
      .OrderBy({"video", "time", "track_id"});
}

absl::StatusOr<Query> ExpandCrossings(const TableCall& call) {
  return EventsOf(call, "crossings of", {"label", "direction", "time"});
}

absl::StatusOr<Query> ExpandVisits(const TableCall& call) {
  return EventsOf(call, "visits of", {"label", "time_window", "time", "duration"});
}

const bool kCrossingsRegistered = RegisterTableFunction(
    {"crossings", 2, ", detections, and a line", "t, objects, [[x, y], ...]", ExpandCrossings});
const bool kVisitsRegistered = RegisterTableFunction(
    {"visits", 2, ", detections, and a zone", "t, objects, [[x, y], ...]", ExpandVisits});

}  // namespace
}  // namespace viva
