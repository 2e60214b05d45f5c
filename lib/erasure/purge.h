#pragma once

#include <vector>

#include "erasure/erasure.h"

// The two halves of PURGE, each in the file of its name. Both reach the earlier tables of the same
// name too, such as DROP TABLE and CREATE OR REPLACE leave.

namespace viva {

absl::StatusOr<Result> PurgeRows(Session& session, const QueryNode& rows);

// Time intervals of a video that the table has, or once had.
struct PurgeTarget {
  Video video;
  TimeIntervals times;
};

// Retention does not rewrite the database file, and leaves the results of rows without a frame.
enum class PurgeCause : std::uint8_t { kStatement, kRetention };

// Erases what is known of the targets. A video of which nothing is left is removed too.
absl::StatusOr<Result> PurgeVideos(Session& session, const Table& table,
                                   std::vector<PurgeTarget> targets, PurgeCause cause,
                                   QueryReport report);

// Whether any of the intervals overlaps the one from `start` to `end`.
bool Touches(const TimeIntervals& intervals, double start, double end);

// Returns `catalog` with `table` as a past version, and makes `rows` read that version.
std::shared_ptr<const Catalog> WithPastTable(const Catalog& catalog, Table table, QueryNode& rows);

}  // namespace viva
