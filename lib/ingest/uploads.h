#pragma once

#include "store/catalog.h"
#include "video/video_source.h"

// A file in a watched folder may be ingested while its upload has stalled, and again when it has
// grown. It then stays one video, so that subscriptions go on from where they were.

namespace viva {

// Sets the `upload` of a video that has just been read from a watched folder. Returns the video of
// `table` that is an earlier state of its file, or null. `at_path` is the table's video at its
// path, if there is one.
const Video* ExamineUpload(Video& video, const Video* at_path, const Table* table,
                           const VideoSource& video_source);

// Makes `video` the next state of `earlier`.
void ContinueUpload(const Video& earlier, Video& video);

}  // namespace viva
