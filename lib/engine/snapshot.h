#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "engine/session.h"
#include "sql/syntax.h"

// AT, windows and SAMPLE become other catalogs and plain conditions here, so the planner needs to
// know of none of them.

namespace viva {

// A query, and all the versions of the catalog that it reads.
struct Snapshot {
  std::shared_ptr<const Catalog> catalog;
  Query query;  // Rewritten for the planner.
  Query dated;  // As the user wrote it, but with a constant in each AT.
};

// `present` is the catalog that sources without AT read; by default the newest.
absl::StatusOr<Snapshot> TakeSnapshot(Session& session, const Query& query,
                                      std::shared_ptr<const Catalog> present = nullptr);

// The frames of a video from `begin` up to `end`.
struct FrameSpan {
  const Video* video = nullptr;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// The condition that a row of the named video table lies in one of the spans.
Expr IsInSpans(const std::string& table, std::span<const FrameSpan> spans);

// Filters one source of the query. The condition's columns must be qualified by the source's name.
void Restrict(QueryNode& query, std::size_t source, const Expr& condition);

absl::Status CheckWindow(const StreamWindow& window, const Table& table);
// The number of frames that begin before `time`.
std::int64_t FramesBefore(const Timeline& timeline, double time);
// When the video's last frame ends, if it has a wall-clock time.
std::optional<absl::Time> EndOf(const Video& video);

}  // namespace viva
