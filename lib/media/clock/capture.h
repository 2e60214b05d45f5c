#pragma once

#include <span>

#include "absl/status/statusor.h"
#include "core/segment.h"
#include "files/byte_source.h"
#include "media/display_order.h"
#include "media/frame_index.h"

// Works out when, where and with what a file was recorded. Missing or damaged metadata is no error,
// so these functions fail only if the source does.

namespace viva {

// The scan's packets must have been through DisplayOrder, which gave the frames.
absl::StatusOr<Capture> CaptureOfVideo(const ByteSource& source, const Demuxer& demuxer,
                                       const PacketScan& scan, std::span<const ShownFrame> frames,
                                       const Timeline& timeline);

// For a file of sound alone, which lasts `duration` seconds.
absl::StatusOr<Capture> CaptureOfSound(const ByteSource& source, const AVFormatContext& format,
                                       const AVStream& sound, double duration);

// For an image that is read without a demuxer. CaptureOfVideo covers all that this does.
absl::StatusOr<Capture> CaptureOfPhoto(const ByteSource& source);

}  // namespace viva
