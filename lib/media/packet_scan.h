#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "media/clock/frame_stamps.h"
#include "media/demuxer.h"
#include "media/sound/sampler.h"
#include "media/subtitles/subtitles.h"

namespace viva {

// What the container and the frame's header say about a packet.
struct ScannedPacket {
  std::int64_t offset = -1;
  std::int64_t size = 0;
  std::int64_t pts = AV_NOPTS_VALUE;
  std::int64_t dts = AV_NOPTS_VALUE;
  std::int64_t duration = 0;
  std::int64_t clock_shift = 0;  // What DisplayOrder has added to `pts`.
  int picture_order = 0;         // H.264 and HEVC only.
  bool is_b_frame = false;
  bool is_key = false;
  bool is_shown = true;
  bool needs_earlier_key = false;  // For its parameter sets.
};

struct SoundPacket {
  std::int64_t offset = -1;
  std::int64_t size = 0;
  std::int64_t pts = AV_NOPTS_VALUE;
  std::int64_t duration = 0;
  std::size_t place = 0;     // How many of the video's packets come before it.
  std::int64_t padding = 0;  // The samples at its end that the decoder drops.
};

// How many packets a stream has, and their range of times in its own ticks.
struct PacketSummary {
  std::int64_t packets = 0;
  double earliest = std::numeric_limits<double>::infinity();
  double latest = -std::numeric_limits<double>::infinity();
};

struct PacketScan {
  std::vector<ScannedPacket> packets;
  std::vector<SoundPacket> sound;
  std::map<int, std::vector<SoundPacket>> other_sounds;  // By stream.
  std::map<int, SoundSampler>
      sound_samples;  // By stream, if there are tracks or channels to choose.
  std::map<int, SubtitlePackets> text_tracks;                  // By stream.
  std::map<int, PacketSummary> video_summaries;                // By stream.
  absl::flat_hash_map<std::size_t, std::string> caption_data;  // By packet.
  std::string damage;                                          // Empty if none was seen.
  av::Ptr<AVPacket> first_keyframe;  // Or the first packet, if none is marked as one.
  FrameStamps stamps;
  bool carries_captions = false;
  bool is_skimmed = false;  // The sampled packets then hold zeros.
};

struct ScanOptions {
  std::size_t most_packets = std::numeric_limits<std::size_t>::max();
  bool reads_headers = true;  // Whether to parse each frame's own header too.
};

// Reads the packets, and decodes none.
absl::StatusOr<PacketScan> ScanPackets(Demuxer& demuxer, const std::stop_token& stop,
                                       ScanOptions options = {});

}  // namespace viva
