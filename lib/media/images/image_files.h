#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "media/frame_reader.h"
#include "media/indexer.h"

// The images that FFmpeg's demuxers cannot give as packets: HEIC and AVIF stills, most kinds of
// TIFF, and animated WebP. Errors give the cause alone.

namespace viva {

// None if the source is for the Demuxer to read. Fails for documents and camera RAW files, which
// FFmpeg would call damaged, or mistake for a preview within them.
absl::StatusOr<std::optional<IndexedSegment>> IndexImageFile(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& stop);

// Whether IndexImageFile made the index. A file is always read in the way that it was indexed, so
// its pixels stay those that its cached results came from.
bool IsOfImageFile(const PacketIndex& index);

absl::StatusOr<OpenSegment> OpenImageFile(std::shared_ptr<const ByteSource> source,
                                          PacketIndex index);

}  // namespace viva
