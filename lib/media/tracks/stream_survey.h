#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "media/indexer.h"
#include "media/packet_scan.h"

namespace viva {

// One of a container's video streams, other than cover art.
struct VideoStream {
  int index = 0;
  std::int64_t area = 0;  // In pixels.
  std::int64_t packets = 0;
  double seconds = 0;  // From its first packet to its last.
  bool is_default = false;
  bool is_grey = false;
  bool is_auxiliary = false;  // The file says that it is a preview, an alpha plane or the like.
};

// What indexing one video stream has found out about the container.
struct StreamSurvey {
  int indexed = 0;          // That stream.
  std::int64_t origin = 0;  // Its first frame's time on the container's clock, in microseconds.
  std::vector<VideoStream> videos;
  bool is_image = false;  // A HEIC or AVIF file, which has one picture however many its streams.
  bool guesses_rate = false;  // A bare stream that does not state its frame rate.
};

// Fills all but `origin`.
StreamSurvey SurveyStreams(const Demuxer& demuxer, const PacketScan& scan);

// Indexes one video stream of one container: `wanted`, or else the demuxer's own choice. It fills
// `survey` once it has read the packets, also if it then fails.
absl::StatusOr<IndexedSegment> IndexStream(const std::shared_ptr<const ByteSource>& source,
                                           std::optional<int> wanted, StreamSurvey& survey,
                                           const std::stop_token& stop);

}  // namespace viva
