#include "media/shared_packets.h"

#include <algorithm>
#include <new>

#include "core/status.h"
#include "media/frame_index.h"

namespace viva {

SharedPackets::SharedPackets(PacketReader reader)
    : reader_(std::move(reader)), packet_of_(index().PacketsOfFrames()) {
  AVStream* copy = avformat_new_stream(header_.get(), nullptr);
  if (!copy || avcodec_parameters_copy(copy->codecpar, reader_.stream().codecpar) < 0)
    throw std::bad_alloc();
  copy->sample_aspect_ratio = reader_.stream().sample_aspect_ratio;

  std::int64_t rank = 0;
  for (const std::int64_t frame : index().frames) {
    if (frame == PacketIndex::kHidden) continue;
    reordered_ = std::clamp(static_cast<int>(rank++ - frame), reordered_, kMostReordered);
  }
}

void SharedPackets::WillRead(std::span<const std::uint32_t> frames) const {
  if (reader_.source().is_remote())
    reader_.source().WillRead(RangesOfFrames(index(), packet_of_, frames));
}

absl::StatusOr<std::deque<av::Ptr<AVPacket>>> SharedPackets::Read(std::int64_t first,
                                                                  std::int64_t last,
                                                                  CodecSettings& known,
                                                                  std::int64_t& bytes_read) {
  constexpr std::int64_t kEnoughBytes = 8 << 20;
  constexpr std::int64_t kOverheadBytes = 512;
  std::int64_t end = first;
  for (std::int64_t bytes = 0; end <= last && bytes < kEnoughBytes; ++end)
    bytes += index().sizes[end] + kOverheadBytes;
  // Before the lock, so that no decoder waits for another's bytes.
  if (const ByteSource& source = reader_.source(); source.is_remote()) {
    std::vector<ByteRange> ranges;
    index().AddRanges(first, end - 1, ranges);
    RETURN_IF_ERROR(source.Fetch(ranges));
  }

  const MutexLock lock(mutex_);
  std::deque<av::Ptr<AVPacket>> packets;
  for (std::int64_t number = first; number < end; ++number) {
    ASSIGN_OR_RETURN(const AVPacket* packet, reader_.Read(number, known));
    packets.push_back(packet ? av::Own(av_packet_clone(packet)) : nullptr);
    if (!packet) break;
  }
  bytes_read += reader_.TakeBytesRead();
  return packets;
}

}  // namespace viva
