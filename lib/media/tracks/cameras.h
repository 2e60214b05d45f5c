#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "media/tracks/joined_index.h"
#include "media/tracks/stream_survey.h"

namespace viva {

// Indexes each video stream of one container that is a camera of its own. There is at least one.
// `first` and `survey` are what IndexStream gave for the demuxer's own choice, which stays the
// first camera unless it is a still. The parts' `bytes` are left for the caller to set.
absl::StatusOr<std::vector<IndexedPart>> IndexCameras(
    const std::shared_ptr<const ByteSource>& source, absl::StatusOr<IndexedSegment> first,
    const StreamSurvey& survey, const std::stop_token& stop);

}  // namespace viva
