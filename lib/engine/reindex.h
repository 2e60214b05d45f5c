#pragma once

#include <stop_token>
#include <string>

#include "engine/session.h"

// Brings the segments of format 1 up to date, which the migration cannot do without reading video.
// A segment keeps its id and its fingerprint, and so its results, but for those whose pixels or
// sound have changed.

namespace viva {

// Indexes the file at `address` again, unless `segment` is current, and gives the segment as it
// then is. The file must have the segment's content. Thread-safe.
absl::StatusOr<Segment> Reindex(Session& session, const Segment& segment,
                                const std::string& address, const std::stop_token& stop);

// If the statement has failed at a video whose picture format 1 misread, this indexes all such
// videos again and returns true: the statement is then worth a second try.
bool ReindexMisreadVideos(Session& session);

}  // namespace viva
