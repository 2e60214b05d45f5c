#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "exec/tally.h"
#include "files/files.h"
#include "media/frame_index.h"
#include "media/frame_reader.h"
#include "media/sound_reader.h"
#include "store/catalog.h"
#include "store/segment_store.h"

// From a video in the catalog to its frames. Errors name the video.

namespace viva {

// Where a statement finds videos and their indexes. An index that `segments` lacks, or all of it if
// `segments` is null, is made again from the file.
struct Archive {
  std::shared_ptr<Files> files;
  SegmentStore* segments = nullptr;
};

// All of a file or, of a recording, the fragments that it has.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const Video& video,
                                                            const Archive& archive);

// Fails if the file is there but is not what was ingested. A missing file may still be answered
// for.
absl::Status CheckUnchanged(const Video& video, const Archive& archive);

absl::StatusOr<Timeline> LoadTimeline(const Video& video, const Archive& archive,
                                      Tally* tally = nullptr);

// It fails for a recording, as the next two do.
absl::StatusOr<PacketIndex> LoadPackets(const Video& video, const Archive& archive,
                                        Tally* tally = nullptr);

// All of the index but the timeline.
absl::StatusOr<PackedIndex> LoadForReading(const Video& video, const Archive& archive);

// A video's bytes, and which of them its frames take.
struct MappedVideo {
  std::vector<ByteRange> RangesFor(std::span<const std::uint32_t> frames, bool with_header) const;

  std::shared_ptr<const ByteSource> source;
  PacketIndex index;
  std::vector<std::uint32_t> packet_of;  // By frame.
};
absl::StatusOr<MappedVideo> MapVideo(const Video& video, const Archive& archive);

absl::StatusOr<OpenSegment> OpenFrames(const Video& video, const Archive& archive,
                                       Tally* tally = nullptr);
absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const OpenSegment& frames,
                                                       const Gpu* gpu = nullptr);
// Both at once, for a single reader.
absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             const Archive& archive,
                                                             Tally* tally = nullptr);

// Some whole seconds of its sound; see DecodeSound. Requires a video that has sound.
absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, const Archive& archive,
                                             Tally* tally = nullptr, SoundFormat format = {});

// Adds the video's name to an error of its reader.
absl::Status Unreadable(const Video& video, const absl::Status& cause);
// For a frame that its reader calls damaged.
// Tells the query that its answer rests on a frame that did not decode whole, or on such sound if
// `frame` is SegmentStore::kSound.
void ReportDamage(const Video& video, std::int64_t frame, Tally& tally);
// The same for damage that has just been met, which is also stored for the queries that will find
// its results in the cache.
void RecordDamage(const Video& video, std::int64_t frame, const Archive& archive, Tally& tally);

}  // namespace viva
