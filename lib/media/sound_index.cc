#include "media/sound_index.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <span>
#include <tuple>

namespace viva {
namespace {

// Any packet can be decoded after a few others, so a reader needs only so many places to seek to.
constexpr std::size_t kPacketsAKey = 16;

// Where the clock jumps, the sound does so a little before or after the picture. So a packet moves
// as that one of its neighbours in the file did whose own time was nearer.
std::int64_t ShiftAt(std::span<const ScannedPacket> video, AVRational time_base, std::size_t place,
                     std::int64_t time) {
  constexpr std::size_t kReach = 32;  // Some containers time only a few frames.
  const std::size_t first = place - std::min(place, kReach);
  const auto near = video.subspan(first, std::min(video.size(), place + kReach) - first);
  if (near.empty()) return 0;
  std::int64_t shift = near.front().clock_shift;
  if (shift == near.back().clock_shift) return av::Microseconds(shift, time_base);

  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (const ScannedPacket& packet : near) {
    if (packet.pts == AV_NOPTS_VALUE) continue;
    const std::int64_t distance =
        std::abs(av::Microseconds(packet.pts - packet.clock_shift, time_base) - time);
    if (distance < least) std::tie(least, shift) = std::tie(distance, packet.clock_shift);
  }
  return av::Microseconds(shift, time_base);
}

}  // namespace

std::optional<PacketIndex> IndexSound(const Demuxer& demuxer, const PacketScan& scan,
                                      std::int64_t origin) {
  if (scan.sound.empty()) return std::nullopt;
  const AVRational time_base = demuxer.sound()->time_base;
  PacketIndex index;
  std::int64_t next = 0;
  for (const SoundPacket& packet : scan.sound) {
    std::int64_t time = next;
    if (packet.pts != AV_NOPTS_VALUE) {
      time = av::Microseconds(packet.pts, time_base);
      time += ShiftAt(scan.packets, demuxer.stream().time_base, packet.place, time) - origin;
    }
    time = std::clamp(time, -av::kLatest, av::kLatest);
    next = time + av::Microseconds(packet.duration, time_base);

    if (index.sizes.size() % kPacketsAKey == 0) index.keys.push_back(std::ssize(index.sizes));
    index.offsets.push_back(packet.offset);
    index.sizes.push_back(packet.size);
    index.timestamps.push_back(packet.pts);
    index.frames.push_back(time);
  }
  return index;
}

}  // namespace viva
