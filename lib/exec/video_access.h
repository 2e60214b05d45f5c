#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "exec/tally.h"
#include "media/frame_index.h"
#include "media/frame_reader.h"
#include "media/sound_reader.h"
#include "store/catalog.h"
#include "store/segment_store.h"

// From a video in the catalog to its frames. An index that `segments` lacks, or all of it if
// `segments` is null, is made again from the file. Errors name the video.

namespace viva {

// Fails if the file is there but is not what was ingested. A missing file may still be answered
// for.
absl::Status CheckUnchanged(const Video& video);

absl::StatusOr<Timeline> LoadTimeline(const Video& video, SegmentStore* segments,
                                      Tally* tally = nullptr);

absl::StatusOr<PacketIndex> LoadPackets(const Video& video, SegmentStore* segments,
                                        Tally* tally = nullptr);

absl::StatusOr<FrameSource> OpenFrames(const Video& video, SegmentStore* segments,
                                       Tally* tally = nullptr);
absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const FrameSource& frames,
                                                       const Gpu* gpu = nullptr);
// Both at once, for a single reader.
absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             SegmentStore* segments,
                                                             Tally* tally = nullptr);

// Some whole seconds of its sound; see DecodeSound. Requires a video that has sound.
absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, SegmentStore* segments,
                                             Tally* tally = nullptr, SoundFormat format = {});

// Adds the video's name to an error of its reader.
absl::Status Unreadable(const Video& video, const absl::Status& cause);

}  // namespace viva
