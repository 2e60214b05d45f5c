#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "media/demuxer.h"
#include "media/frame_index.h"

namespace viva {

// Reads a source's packets by their place in its index. It trusts no seek: it finds out where it
// landed by matching packets against the index, and goes further back if that is too late.
class PacketReader {
 public:
  static absl::StatusOr<PacketReader> Open(std::shared_ptr<const ByteSource> source,
                                           PacketIndex index,
                                           Demuxer::Track track = Demuxer::Track::kPicture);

  const PacketIndex& index() const { return index_; }
  const ByteSource& source() const { return *source_; }
  AVStream& stream() const { return demuxer_->stream(); }

  // The packet, valid until the next call; null if the source does not hold what the index says.
  absl::StatusOr<AVPacket*> Read(std::int64_t number);
  // Has the next packet carry the latest change of codec settings, for a decoder that missed it.
  void RepeatSettings() { has_unsent_settings_ = !new_settings_.empty(); }

  std::int64_t TakeBytesRead() { return std::exchange(bytes_read_, 0) + demuxer_->TakeBytesRead(); }

 private:
  PacketReader(std::shared_ptr<const ByteSource> source, PacketIndex index, Demuxer::Track track)
      : source_(std::move(source)), index_(std::move(index)), track_(track) {}

  absl::Status Reopen();
  // These return whether packet_ is then packet `number`.
  absl::StatusOr<bool> ReadOnTo(std::int64_t number);
  absl::StatusOr<bool> SeekAndRead(std::int64_t start, std::int64_t number);
  absl::StatusOr<bool> ReadOne();
  // Which packet, up to `last`, packet_ is.
  std::optional<std::int64_t> Recognize(std::int64_t last) const;

  std::shared_ptr<const ByteSource> source_;
  PacketIndex index_;
  Demuxer::Track track_;
  std::unique_ptr<Demuxer> demuxer_;
  av::Ptr<AVPacket> packet_ = av::Own(av_packet_alloc());
  std::optional<std::int64_t> next_;  // The packet that the demuxer gives next, if we know.
  std::vector<std::uint8_t> new_settings_;
  bool has_unsent_settings_ = false;
  std::int64_t bytes_read_ = 0;
};

}  // namespace viva
