#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "media/frame_index.h"
#include "media/frame_reader.h"
#include "media/indexer.h"
#include "media/packet_scan.h"
#include "media/sound/sound_choice.h"

// A file of sound alone has no frames of its own, so each table gives it one for each row, at the
// table's rate. Its stored timeline and picture's packets only stand in: they have a single frame.

namespace viva {

struct IndexedSound {
  IndexedSegment indexed;   // Without its capture details and subtitles.
  std::int64_t origin = 0;  // The container's time of the first sample, in microseconds.
};

// Time 0 is the first sample that decoding the whole file gives. An error gives the cause alone.
absl::StatusOr<IndexedSound> IndexSoundAlone(const std::shared_ptr<const ByteSource>& source,
                                             const Demuxer& demuxer, const PacketScan& scan,
                                             SoundChoice choice);

// The timeline of the segment's frames, if they come `fps` times a second.
absl::StatusOr<Timeline> TimelineOfSound(const Segment& segment, double fps);

// For each of the segment's frames, the packet of `sound` that is heard at about its time.
std::vector<std::uint32_t> PacketsHeardAtFrames(const Segment& segment, const PacketIndex& sound);

// Its readers give frames that are null, and not damaged.
OpenSegment OpenNoFrames();

}  // namespace viva
