#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "media/byte_source.h"
#include "media/ffmpeg.h"

namespace viva {

// Larger frames are refused, before any memory is set aside for them.
inline constexpr int kMaxFrameSide = 16384;
inline constexpr std::int64_t kMaxFramePixels = std::int64_t{1} << 27;

absl::Status CheckFrameSize(std::int64_t width, std::int64_t height);

// Reads the packets of a source's main video stream. It takes only formats that hold their own
// frames, so a playlist cannot lead it elsewhere. Errors give the cause alone. Not thread-safe.
class Demuxer {
 public:
  static absl::StatusOr<std::unique_ptr<Demuxer>> Open(std::shared_ptr<const ByteSource> source);

  AVFormatContext& format() const { return *format_; }
  AVStream& stream() const { return *stream_; }

  // False at the end, or at damage that cannot be read past. Fails only if the source does.
  absl::StatusOr<bool> Read(AVPacket& packet);
  // Whether damage ended the reading.
  bool broke_off() const { return broke_off_; }
  // The latest end, in seconds, of any stream's packet so far.
  double seconds_seen() const { return seconds_seen_; }

  // Whether the container has no index and no trustworthy clock, so that only offsets lead
  // anywhere.
  bool seeks_by_offset() const;
  // Moves to somewhere near the offset or, if !seeks_by_offset(), the timestamp.
  bool Seek(std::int64_t target);

  // Since the last call.
  std::int64_t TakeBytesRead() { return std::exchange(bytes_read_, 0); }

 private:
  explicit Demuxer(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {}

  absl::Status OpenContainer();
  absl::Status ChooseStream();
  static int OnRead(void* self, std::uint8_t* buffer, int size);
  static std::int64_t OnSeek(void* self, std::int64_t offset, int whence);

  std::shared_ptr<const ByteSource> source_;
  std::int64_t offset_ = 0;
  std::int64_t bytes_read_ = 0;
  absl::Status source_status_;

  av::Ptr<AVIOContext> io_;
  av::Ptr<AVFormatContext> format_;
  AVStream* stream_ = nullptr;
  av::Ptr<AVBSFContext> unpacker_;
  bool broke_off_ = false;
  double seconds_seen_ = 0;
};

}  // namespace viva
