#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "files/byte_source.h"

namespace viva {

// Raise it when the layout of either half changes; stored indexes are then rebuilt. It must not
// renumber frames, since results are stored by frame number.
inline constexpr int kIndexVersion = 1;

// The half of a frame index that planning needs: when each frame is shown, and where GOPs begin.
struct Timeline {
  // A tick is `tick_num / tick_den` seconds.
  std::int32_t tick_num = 1;
  std::int32_t tick_den = 1;
  // For each frame, from 0, and then for the end of the last.
  std::vector<std::int64_t> ticks;
  // The frames that decoding can start at, in order. The first is 0.
  std::vector<std::int64_t> keyframes;
  // The ranges of a recording's frames that have been erased, in order. Erased frames keep their
  // numbers. Pack leaves this member out.
  std::vector<std::pair<std::int64_t, std::int64_t>> missing;
  // Whether Sample gives the frames on screen at 0, 1 / fps, 2 / fps, ... seconds. A video that was
  // stored in format 1 has its results for those. It is not packed.
  bool samples_on_screen = false;

  std::size_t frames() const { return ticks.size() - 1; }
  // `frame` may be frames(), for the end.
  double Time(std::size_t frame) const {
    return static_cast<double>(ticks[frame]) * tick_num / tick_den;
  }
  // The ranges of frames that have not been erased, in order.
  std::vector<std::pair<std::int64_t, std::int64_t>> Stretches() const;
  // The first frame of the GOP after that of `frame`, or frames().
  std::int64_t EndOfGop(std::int64_t frame) const;
  // The time `end`, or that of the first pause from `frame` on. A recorder that pauses leaves
  // one frame that lasts far longer than those around it, and that frame counts as one of them.
  double EndBeforePause(std::size_t frame, double end) const;
  // The first frame to start in each period of 1 / fps seconds, and any that is on screen for a
  // whole period.
  std::vector<std::uint32_t> Sample(double fps) const;
  bool IsSampled(std::size_t frame, double fps) const;
  // The last frame before this one that a table of that rate has. The first is its own.
  std::uint32_t RowBefore(std::size_t frame, std::optional<double> fps) const;

  std::string Pack() const;
  // None if the bytes are damaged.
  static std::optional<Timeline> Unpack(std::string_view sealed);
};

// The half that decoding needs: the video stream's packets, in the order of the file. The sound has
// one too, whose `frames` are the packets' times in microseconds from the first frame.
struct PacketIndex {
  static constexpr std::int64_t kHidden = -1;

  // One of several files that were joined end to end. Each is demuxed and decoded alone.
  struct Part {
    ByteRange bytes;
    std::int64_t first_packet = 0;
    // These take the place of the index's own.
    std::optional<int> stream;
    std::vector<std::int64_t> channel_signs;
  };

  std::vector<std::int64_t> offsets;  // -1 where the container does not say.
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> timestamps;  // The container's own, to seek by.
  std::vector<std::int64_t> frames;      // The frame that it shows, or kHidden.
  std::vector<std::int64_t> keys;        // The packets that decoding can start at. Never empty.
  // The container's stream that has these packets. None stands for the demuxer's own choice.
  std::optional<int> stream;
  // Of sound: each channel's sign in the mix to mono, or 0 for a dead one, which is added but does
  // not lower the others. If this is empty, the channels are mixed as their layout says.
  std::vector<std::int64_t> channel_signs;
  std::vector<Part> parts;  // In order, each with some packets. Empty unless files were joined.

  // The packet of each frame.
  std::vector<std::uint32_t> PacketsOfFrames() const;
  // The place in `keys` of the keyframe that a packet's frame needs. In an open GOP, the frames
  // that are shown before their keyframe need the one before it.
  std::int64_t KeyFor(std::int64_t packet) const;
  // Adds where the packets from `first` to `last` lie, as far as the container says.
  void AddRanges(std::int64_t first, std::int64_t last, std::vector<ByteRange>& ranges) const;

  std::string Pack() const;
  static std::optional<PacketIndex> Unpack(std::string_view sealed);
};

// The bytes that FFmpeg reads to open a source of `size` bytes: all that lies around the packets,
// and the first few packets.
std::vector<ByteRange> RangesOfHeader(const PacketIndex& index, std::int64_t size);

// The bytes that a FrameReader reads for `frames`: each GOP from its keyframe to the last packet
// that one of them needs. `packet_of` is the index's PacketsOfFrames.
std::vector<ByteRange> RangesOfFrames(const PacketIndex& index,
                                      std::span<const std::uint32_t> packet_of,
                                      std::span<const std::uint32_t> frames);

}  // namespace viva
