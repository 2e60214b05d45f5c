#include "core/tracking.h"
#include "plan/planner.h"

namespace viva {

absl::StatusOr<Query> ExpandEvents(const SourceNode& events, const Catalog& catalog) {
  const std::string& function = events.table;
  const bool crosses = function == "crossings";
  const std::vector<Expr>& args = events.rows[0];
  QueryNode rows = *events.subqueries[0];
  if (rows.select.size() == 1 && NodeOf(rows.select[0]).kind == ExprNode::Kind::kStar)
    rows.select.clear();
  const auto is_named = [](const Expr& arg) { return !NodeOf(arg).argument_name.empty(); };
  if (!rows.IsOneTable() || std::ranges::find_if(args, is_named) - args.begin() != 2) {
    return QueryError(function, " takes a video table with at most a WHERE, detections, and a ",
                      crosses ? "line" : "zone", ": ", function, "(t, objects, [[x, y], ...])");
  }
  SourceNode videos = rows.from[0];
  videos.kind = SourceNode::Kind::kVideos;
  ASSIGN_OR_RETURN(const Table* table, TableIn(catalog, videos));
  rows.settings = {};

  std::vector<Item> keys = {"video"};
  std::vector<Item> own = {Col("track id").As("track_id")};
  std::vector<std::string> fields = {"label", "direction", "time"};
  if (!crosses) fields = {"label", "time_window", "time", "duration"};
  fields.insert(fields.end(), {"timestamp", "frame", "box", "score"});
  for (const std::string& field : fields) own.emplace_back(Col("an event").Field(field).As(field));
  for (const MetadataColumn& column : table->metadata) {
    const auto is_it = [&](const Item& item) {
      return absl::EqualsIgnoreCase(NodeOf(item.expr).alias, column.name);
    };
    if (std::ranges::none_of(own, is_it)) keys.emplace_back(Col(column.name));
  }

  const Expr seen = Col("a sighting");
  std::vector<Expr> inputs = {Col("frame"),    Col("video"),     Col("time"),
                              Col("duration"), Col("timestamp"), seen};
  inputs.insert(inputs.end(), args.begin() + 1, args.end());
  std::vector<Item> groups = keys;
  groups.emplace_back(seen.Field("track_id").As("track id"));
  std::vector<Item> tracks = groups;
  tracks.emplace_back(Call(function + " of", std::move(inputs)).As("its events"));
  own.insert(own.begin(), keys[0]);
  own.insert(own.end(), keys.begin() + 1, keys.end());
  return MakeQuery(std::move(rows))
      .Unnest(Call(absl::StrCat(kSystemPrefix, kTrack), {args[0]}), "a sighting")
      .GroupBy(groups)
      .Select(tracks)
      .Unnest(Col("its events"), "an event")
      .Select(own)
      .OrderBy({"video", "time", "track_id"});
}

}  // namespace viva
