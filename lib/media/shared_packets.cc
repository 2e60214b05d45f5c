#include "media/shared_packets.h"

#include <algorithm>
#include <new>

#include "core/status.h"

namespace viva {

SharedPackets::SharedPackets(PacketReader reader) : reader_(std::move(reader)) {
  AVStream* copy = avformat_new_stream(header_.get(), nullptr);
  if (!copy || avcodec_parameters_copy(copy->codecpar, reader_.stream().codecpar) < 0)
    throw std::bad_alloc();
  copy->sample_aspect_ratio = reader_.stream().sample_aspect_ratio;

  const std::vector<std::int64_t>& frames = index().frames;
  packet_of_.resize(frames.size() - std::ranges::count(frames, PacketIndex::kHidden));
  std::int64_t rank = 0;
  for (std::uint32_t packet = 0; packet < frames.size(); ++packet) {
    if (frames[packet] == PacketIndex::kHidden) continue;
    packet_of_.at(frames[packet]) = packet;
    reordered_ = std::clamp(static_cast<int>(rank++ - frames[packet]), reordered_, kMostReordered);
  }
}

absl::StatusOr<std::deque<av::Ptr<AVPacket>>> SharedPackets::Read(std::int64_t first,
                                                                  std::int64_t last,
                                                                  std::int64_t& bytes_read) {
  constexpr std::int64_t kEnoughBytes = 8 << 20;
  constexpr std::int64_t kOverheadBytes = 512;
  const std::scoped_lock lock(mutex_);
  reader_.RepeatSettings();
  std::deque<av::Ptr<AVPacket>> packets;
  for (std::int64_t number = first, bytes = 0; number <= last && bytes < kEnoughBytes; ++number) {
    ASSIGN_OR_RETURN(const AVPacket* packet, reader_.Read(number));
    packets.push_back(packet ? av::Own(av_packet_clone(packet)) : nullptr);
    if (!packet) break;
    bytes += packet->size + kOverheadBytes;
  }
  bytes_read += reader_.TakeBytesRead();
  return packets;
}

}  // namespace viva
