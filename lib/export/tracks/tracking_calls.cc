#include "export/tracks/tracking_calls.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace viva {
namespace {

using OriginExprs = std::vector<Expr>;

std::optional<TrackingCall::Kind> TrackingKindOf(const SourceNode& source) {
  if (source.kind != SourceNode::Kind::kTableFunction) return std::nullopt;
  if (source.table == "tracks") return TrackingCall::Kind::kTracks;
  if (source.table == "crossings") return TrackingCall::Kind::kCrossings;
  if (source.table == "visits") return TrackingCall::Kind::kVisits;
  return std::nullopt;
}

struct TrackedSource {
  std::size_t index = 0;  // In FROM.
  std::vector<TrackingCall> calls;
};

TrackedSource TrackedSourceOf(const QueryNode& query) {
  const auto rank = [](const std::vector<TrackingCall>& calls) {
    return calls.empty() ? 0 : calls[0].kind == TrackingCall::Kind::kTracks ? 1 : 2;
  };
  TrackedSource best;
  for (std::size_t i = 0; i < query.from.size(); ++i) {
    const SourceNode& source = query.from[i];
    if (source.join == JoinKind::kSemi || source.join == JoinKind::kAnti) continue;
    std::vector<TrackingCall> calls;
    if (const auto kind = TrackingKindOf(source)) {
      calls.push_back({*kind,
                       {.kind = source.kind,
                        .table = source.table,
                        .subqueries = source.subqueries,
                        .rows = source.rows}});
    } else if (source.kind == SourceNode::Kind::kSubqueries) {
      for (const auto& part : source.subqueries)
        std::ranges::move(TrackingCallsIn(*part), std::back_inserter(calls));
    }
    if (rank(calls) > rank(best.calls)) best = {i, std::move(calls)};
  }
  return best;
}

OriginExprs OriginsIn(const SourceNode& source, TrackingCall::Kind kind, std::size_t place) {
  const auto column = [&](const char* name) { return Col(source.name(), name); };
  const bool is_crossing = kind == TrackingCall::Kind::kCrossings;
  return {Lit(place),
          column("video"),
          column("track_id"),
          column("label"),
          column("time"),
          is_crossing ? Lit({}).Cast("DOUBLE") : column("duration"),
          is_crossing ? column("direction") : Lit({}).Cast("TEXT")};
}

// A `*` passes on the origin columns of a subquery, so each depth has names of its own.
std::string OriginName(int depth, std::size_t column) {
  return absl::StrCat("origin ", column, " at depth ", depth);
}

void SelectOrigins(QueryNode& query, const OriginExprs& origins, int depth) {
  if (query.select.empty()) query.select = {Star()};
  for (std::size_t i = 0; i < origins.size(); ++i)
    query.select.push_back(origins[i].As(OriginName(depth, i)));
}

// `calls` counts the calls that have been passed.
bool AddOrigins(QueryNode& query, int depth, std::size_t& calls) {
  const TrackedSource tracked = TrackedSourceOf(query);
  if (tracked.calls.empty() || query.distinct || !query.group_by.empty() || query.having)
    return false;
  SourceNode& source = query.from[tracked.index];
  if (const auto kind = TrackingKindOf(source)) {
    SelectOrigins(query, OriginsIn(source, *kind, calls++), depth);
    return true;
  }
  for (auto& part : source.subqueries) {
    QueryNode inner = *part;
    if (!AddOrigins(inner, depth + 1, calls)) return false;
    part = SharedNodeOf(MakeQuery(std::move(inner)));
  }
  OriginExprs origins;
  for (std::size_t i = 0; i < kOriginColumns; ++i) origins.push_back(Col(OriginName(depth + 1, i)));
  SelectOrigins(query, origins, depth);
  return true;
}

}  // namespace

std::vector<TrackingCall> TrackingCallsIn(const QueryNode& query) {
  return TrackedSourceOf(query).calls;
}

std::optional<QueryNode> WithOrigins(QueryNode query) {
  std::size_t calls = 0;
  if (!AddOrigins(query, 0, calls)) return std::nullopt;
  return query;
}

QueryNode AllWithOrigins(const TrackingCall& call, std::size_t place) {
  QueryNode query{.from = {call.source}};
  SelectOrigins(query, OriginsIn(call.source, call.kind, place), 0);
  return query;
}

QueryNode TracksBehind(const TrackingCall& call) {
  SourceNode tracks = call.source;
  if (call.kind != TrackingCall::Kind::kTracks) {
    tracks.table = "tracks";
    std::vector<Expr>& args = tracks.rows[0];
    args.erase(args.begin() + 1);  // The line or the zone.
    std::erase_if(args, [](const Expr& arg) {
      return absl::EqualsIgnoreCase(NodeOf(arg).argument_name, "margin");
    });
  }
  return {.from = {std::move(tracks)}};
}

}  // namespace viva
