#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "media/demuxer.h"
#include "media/frame_index.h"

namespace viva {

// What a decoder needs beside the packets, and a container gives only where it changes.
struct CodecSettings {
  std::vector<std::uint8_t> extradata;
  std::vector<std::uint8_t> palette;
};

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

  // The settings that a decoder has when it has just been opened.
  const CodecSettings& first_settings() const { return first_settings_; }

  // The packet, valid until the next call; null if the source does not hold what the index says.
  // `known` are the settings that its decoder has. It carries any that differ, and updates those.
  absl::StatusOr<AVPacket*> Read(std::int64_t number, CodecSettings& known);

  std::int64_t TakeBytesRead() { return std::exchange(bytes_read_, 0) + demuxer_->TakeBytesRead(); }

 private:
  PacketReader(std::shared_ptr<const ByteSource> source, PacketIndex index, Demuxer::Track track)
      : source_(std::move(source)), index_(std::move(index)), track_(track) {}

  absl::Status Reopen();
  // Reads the packets up to this one that may bring a change of settings, unless they have been.
  absl::Status ScanSettings(std::int64_t number);
  void NoteSettings(std::int64_t from);
  // These return whether packet_ is then packet `number`.
  absl::StatusOr<bool> Find(std::int64_t number);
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
  CodecSettings first_settings_;
  // By the packet that they hold from. Where the demuxer tells them again after a seek, there is
  // one entry: what it told last.
  std::map<std::int64_t, CodecSettings> settings_;
  // Where it does not, the first packet whose settings are not known yet.
  std::optional<std::int64_t> first_unscanned_;
  std::int64_t bytes_read_ = 0;
};

}  // namespace viva
