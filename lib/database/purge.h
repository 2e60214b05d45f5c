#pragma once

#include <vector>

#include "database/erasure.h"

// The two halves of PURGE, each in the file of its name. Both reach the earlier tables of the same
// name too, such as DROP TABLE and CREATE OR REPLACE leave.

namespace viva {

absl::StatusOr<Result> PurgeRows(Session& session, const QueryNode& rows);

// Some time of a video that the table has, or once had.
struct PurgeTarget {
  Video video;
  Stretches times;
};

// Erases what is known of the targets. A video of which nothing is left goes too. Retention spares
// the file a rewrite, and leaves the results of rows without a frame.
enum class PurgeCause : std::uint8_t { kStatement, kRetention };
absl::StatusOr<Result> PurgeVideos(Session& session, const Table& table,
                                   std::vector<PurgeTarget> targets, PurgeCause cause,
                                   QueryReport report);

// Whether any of the stretches overlaps this one.
bool Touches(const Stretches& stretches, double start, double end);

// `catalog` with `table` as a version of the past, which `rows` is then made to read.
std::shared_ptr<const Catalog> WithPastTable(const Catalog& catalog, Table table, QueryNode& rows);

}  // namespace viva
