#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "sql/syntax.h"

// Queries that find out which tracks lie behind the rows of another query.

namespace viva {

// A call of `tracks`, `crossings` or `visits` in FROM.
struct TrackingCall {
  enum class Kind : std::uint8_t { kTracks, kCrossings, kVisits };

  Kind kind = Kind::kTracks;
  SourceNode source;
};

// The calls that the query's rows come from: one for each part of a UNION ALL. Of several that are
// joined, it is the first with a line or a zone, or else the first.
std::vector<TrackingCall> TrackingCallsIn(const QueryNode& query);

// The columns that tell where a row came from. Those that its call lacks are NULL.
enum OriginColumn : std::uint8_t {
  kOriginCall,  // Its place in TrackingCallsIn.
  kOriginVideo,
  kOriginTrackId,
  kOriginLabel,
  kOriginTime,
  kOriginDuration,
  kOriginDirection,
  kOriginColumns
};

// The same rows, with the origin columns after their own. None if some rows come from no call, or
// are groups.
std::optional<QueryNode> WithOrigins(QueryNode query);

// All rows and columns of the call that has this place in TrackingCallsIn, and the origin columns.
QueryNode AllWithOrigins(const TrackingCall& call, std::size_t place);

// The call of `tracks` that gives the tracks which this call uses.
QueryNode TracksBehind(const TrackingCall& call);

}  // namespace viva
