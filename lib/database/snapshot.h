#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "database/engine.h"
#include "sql/statement.h"

// AT, windows and SAMPLE become other catalogs and plain conditions here, so the planner needs to
// know of none of them.

namespace viva {

// A query, and all the versions of the catalog that it reads.
struct Snapshot {
  std::shared_ptr<const Catalog> catalog;
  Query query;  // For the planner.
  Query dated;  // As it was asked, but with a constant in each AT.
};

// The present is the newest version, unless one is given.
absl::StatusOr<Snapshot> TakeSnapshot(Session& session, const Query& query,
                                      std::shared_ptr<const Catalog> present = nullptr);

// The frames of a video from `begin` up to `end`.
struct FrameSpan {
  const Video* video = nullptr;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// Whether a row of the video table of this name lies in one of them.
Expr IsInSpans(const std::string& table, std::span<const FrameSpan> spans);

// Leaves the query's source with the rows that pass. The condition's columns carry its name.
void Restrict(QueryNode& query, std::size_t source, const Expr& condition);

absl::Status CheckWindow(const StreamWindow& window, const Table& table);
// When its last frame ends, if it has a wall-clock time.
std::optional<absl::Time> EndOf(const Video& video);

}  // namespace viva
