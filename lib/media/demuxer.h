#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "files/byte_source.h"
#include "media/ffmpeg.h"

namespace viva {

// Larger frames are refused, before any memory is set aside for them.
inline constexpr int kMaxFrameSide = 16384;
inline constexpr std::int64_t kMaxFramePixels = std::int64_t{1} << 27;

absl::Status CheckFrameSize(std::int64_t width, std::int64_t height);

// Whether the stream is video, which cover art is not.
bool HoldsVideo(const AVStream& stream);

// Reads the packets of a source's main video stream, or of its sound. It takes only formats that
// hold their own frames, so a playlist cannot lead it elsewhere. Errors give the cause alone. Not
// thread-safe.
class Demuxer {
 public:
  // kTables reads the picture's packets as the container describes them, without parsing them.
  enum class Track : std::uint8_t { kPicture, kSound, kTables };

  // `stream` is the container's number for the stream to read, if an index has settled that.
  static absl::StatusOr<std::unique_ptr<Demuxer>> Open(std::shared_ptr<const ByteSource> source,
                                                       Track track = Track::kPicture,
                                                       std::optional<int> stream = {});

  AVFormatContext& format() const { return *format_; }
  // The stream that Read gives packets of.
  AVStream& stream() const { return *stream_; }
  // The audio stream that goes with the picture, or null.
  const AVStream* sound() const { return sound_; }
  // The audio streams that could, the likeliest first.
  std::span<AVStream* const> sounds() const { return sounds_; }
  void UseSound(std::size_t place) { sound_ = sounds_.at(place); }
  // False for a file of sound alone. Read then gives the sound, whichever track was asked for.
  bool has_picture() const { return picture_ != nullptr; }

  // False at the end, or at damage that cannot be read past. Fails only if the source does. The
  // packets of other streams go to `on_other`.
  absl::StatusOr<bool> Read(AVPacket& packet,
                            const std::function<void(const AVPacket&)>& on_other = {});
  // Whether damage ended the reading.
  bool broke_off() const { return broke_off_; }
  // The latest end, in seconds, of any stream's packet so far.
  double seconds_seen() const { return seconds_seen_; }

  // Whether the container has no index and no trustworthy clock, so that only offsets lead
  // anywhere.
  bool seeks_by_offset() const;
  // Moves to somewhere near the offset or, if !seeks_by_offset(), the timestamp.
  bool Seek(std::int64_t target);
  // Tells where a packet lies. A bare stream of sound, such as an MP3 file, has no index, and a
  // seek in it would otherwise read all that comes before.
  void NotePacket(std::int64_t offset, std::int64_t timestamp);

  // The bytes read from a local source since the last call.
  std::int64_t TakeBytesRead() { return std::exchange(bytes_read_, 0); }

 private:
  explicit Demuxer(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {}

  absl::Status OpenContainer(Track track);
  absl::Status ChooseStream(std::optional<int> wanted);
  absl::Status ChooseSound(Track track, std::optional<int> wanted);
  static int OnRead(void* self, std::uint8_t* buffer, int size);
  static std::int64_t OnSeek(void* self, std::int64_t offset, int whence);

  std::shared_ptr<const ByteSource> source_;
  std::int64_t offset_ = 0;
  std::int64_t bytes_read_ = 0;
  absl::Status source_status_;

  av::Ptr<AVIOContext> io_;
  av::Ptr<AVFormatContext> format_;
  AVStream* picture_ = nullptr;
  AVStream* sound_ = nullptr;
  std::vector<AVStream*> sounds_;
  AVStream* stream_ = nullptr;  // `picture_` or `sound_`.
  av::Ptr<AVBSFContext> unpacker_;
  bool broke_off_ = false;
  double seconds_seen_ = 0;
};

}  // namespace viva
