#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/mutex.h"
#include "media/packet_reader.h"

namespace viva {

// A video's packets, for any number of decoders. The index and the demuxer take over a hundred
// bytes a frame, and reading is far quicker than decoding, so one demuxer serves all. Thread-safe.
class SharedPackets {
 public:
  // No codec holds a frame back behind more than this many others.
  static constexpr int kMostReordered = 16;

  explicit SharedPackets(PacketReader reader);

  const PacketIndex& index() const { return reader_.index(); }
  // As it was when the file was opened. Nothing may change it.
  AVStream& stream() const { return *header_->streams[0]; }
  std::int64_t PacketOf(std::uint32_t frame) const { return packet_of_.at(frame); }
  // The most frames that come before one in the file, and are shown after it.
  int reordered() const { return reordered_; }

  void WillRead(std::span<const std::uint32_t> frames) const;
  // The packets from `first` to `last`, or as many as take a few megabytes. They end with a null
  // where the source does not hold what the index says. See PacketReader::Read for `known`.
  absl::StatusOr<std::deque<av::Ptr<AVPacket>>> Read(std::int64_t first, std::int64_t last,
                                                     CodecSettings& known,
                                                     std::int64_t& bytes_read);

 private:
  Mutex mutex_;  // Held to read from `reader_`, whose index and source never change.
  PacketReader reader_;
  av::Ptr<AVFormatContext> header_ = av::Own(avformat_alloc_context());
  std::vector<std::uint32_t> packet_of_;  // By frame.
  int reordered_ = 0;
};

}  // namespace viva
