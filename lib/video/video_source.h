#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/query_metrics.h"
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
struct VideoSource {
  std::shared_ptr<Files> files;
  SegmentStore* segments = nullptr;
  // Set when CheckUnchanged has refused a video whose pixels format 1 misread.
  std::shared_ptr<std::atomic<bool>> met_misread_video = std::make_shared<std::atomic<bool>>();
};

// Opens all of a file or, for a recording, the fragments that it has.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenBytes(const Video& video,
                                                            const VideoSource& video_source);

// Whether the video is of format 1, and its cached results are of other pixels than it has now.
// The file is asked once, and one that cannot be read counts as read rightly.
bool IsMisread(const Video& video, const VideoSource& video_source);

// Fails if the file is there but is not what was ingested, or if IsMisread. The cache may answer
// for a missing file.
absl::Status CheckUnchanged(const Video& video, const VideoSource& video_source);

absl::StatusOr<Timeline> LoadTimeline(const Video& video, const VideoSource& video_source,
                                      QueryMetrics* metrics = nullptr);

// This and the two functions below fail for a recording, whose fragments have an index each.
absl::StatusOr<PacketIndex> LoadPackets(const Video& video, const VideoSource& video_source,
                                        QueryMetrics* metrics = nullptr);

// Loads all of the index but the timeline, which is what a cluster worker needs.
absl::StatusOr<PackedIndex> LoadForReading(const Video& video, const VideoSource& video_source);

// A video's bytes, and which of them its frames take.
struct MappedVideo {
  std::vector<ByteRange> RangesFor(std::span<const std::uint32_t> frames, bool with_header) const;

  std::shared_ptr<const ByteSource> source;
  PacketIndex index;
  std::vector<std::uint32_t> packet_of;  // By frame.
};
absl::StatusOr<MappedVideo> MapVideo(const Video& video, const VideoSource& video_source);

absl::StatusOr<OpenSegment> OpenFrames(const Video& video, const VideoSource& video_source,
                                       QueryMetrics* metrics = nullptr);
absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Video& video,
                                                       const OpenSegment& frames,
                                                       const Gpu* gpu = nullptr);
// Combines OpenFrames and NewReader, for a single reader.
absl::StatusOr<std::unique_ptr<FrameReader>> OpenFrameReader(const Video& video,
                                                             const VideoSource& video_source,
                                                             QueryMetrics* metrics = nullptr);

// Decodes some whole seconds of sound; see DecodeSound. Requires a video that has sound.
absl::StatusOr<std::vector<float>> ReadSound(const Video& video, std::int64_t first_second,
                                             int seconds, const VideoSource& video_source,
                                             QueryMetrics* metrics = nullptr,
                                             SoundFormat format = {});

// Adds the video's name to an error of its reader.
absl::Status Unreadable(const Video& video, const absl::Status& cause);
// Tells the query that its answer rests on a frame that did not decode whole, or on such sound if
// `frame` is SegmentStore::kSound.
void ReportDamage(const Video& video, std::int64_t frame, QueryMetrics& metrics);
// Like ReportDamage, for damage that has just been met. It is also stored, for the queries that
// will find its results in the cache.
void RecordDamage(const Video& video, std::int64_t frame, const VideoSource& video_source,
                  QueryMetrics& metrics);

}  // namespace viva
