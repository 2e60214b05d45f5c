#pragma once

#include <string>

#include "engine/session.h"
#include "ingest/ingested_file.h"

namespace viva {

// The digest of the video's subtitles: those of the file's best readable sidecar, or else its own.
// `before` is the table's video at the same address, or null. An empty `encoding` is detected. It
// sets the file's `warnings` and `keeps_subtitles`.
absl::StatusOr<std::string> ReadTranscript(IngestedFile& file, const Video& video,
                                           const Video* before, const std::string& encoding,
                                           Session& session);

}  // namespace viva
