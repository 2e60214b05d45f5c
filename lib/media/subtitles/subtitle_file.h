#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/cues.h"
#include "files/byte_source.h"

namespace viva {

struct SubtitleFile {
  Cues cues;  // At least one.
  // The encoding that it was read in, if only the frequencies of its letters speak for that.
  std::string guessed_encoding;
  // The seconds on the cues' clock at the video's first frame, if the file says, as an export does.
  std::optional<double> first_frame;
};

// Reads SubRip, WebVTT, ASS or SSA. An empty `encoding` is detected. An error gives the cause
// alone.
absl::StatusOr<SubtitleFile> ReadSubtitleFile(const ByteSource& source,
                                              const std::string& encoding);

}  // namespace viva
