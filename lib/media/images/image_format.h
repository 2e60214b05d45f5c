#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "media/display/numbers.h"
#include "media/ffmpeg.h"
#include "media/frame_reader.h"

// What the readers of image files have in common. Errors give the cause alone.

namespace viva {

// What an image file's headers say.
struct ImageContents {
  struct Entry {
    ByteRange bytes;
    std::int64_t place = 0;  // What the format finds the frame by. The index's timestamp.
    std::int64_t milliseconds = 40;
    bool is_key = true;
  };

  AVCodecID codec = AV_CODEC_ID_NONE;
  Size size;  // Of the first frame, as it is shown.
  std::vector<Entry> frames;
  std::string damage;  // Empty if none was seen.
};

inline constexpr std::string_view kImageCutOff = "it is cut off before its end";

struct IndexedImage {
  IndexedImage(std::shared_ptr<const ByteSource> bytes, PacketIndex packets)
      : source(std::move(bytes)), index(std::move(packets)) {}

  std::shared_ptr<const ByteSource> source;
  PacketIndex index;  // Packet n is frame n.
};

struct ImageFormat {
  // Whether a file that begins so has this format.
  bool (*matches)(std::string_view head);
  // None if the file is for the Demuxer to read after all.
  absl::StatusOr<std::optional<ImageContents>> (*list)(const std::shared_ptr<const ByteSource>&,
                                                       const std::stop_token&);
  absl::StatusOr<OpenSegment> (*open)(const std::shared_ptr<const IndexedImage>&);
};

extern const ImageFormat kAnimatedWebpFormat;
extern const ImageFormat kHeifFormat;
extern const ImageFormat kTiffFormat;

// A reader for a format that can decode any frame by its number.
class ImageReader : public FrameReader {
 public:
  explicit ImageReader(std::shared_ptr<const IndexedImage> image) : image_(std::move(image)) {}

  void Plan(std::vector<std::uint32_t> frames) final;
  absl::StatusOr<Decoded> Next() final;
  Work TakeWork() final { return std::exchange(work_, {}); }

 protected:
  const IndexedImage& image() const { return *image_; }

 private:
  // Damage is no error: it shows in the result.
  virtual absl::StatusOr<Decoded> Decode(std::uint32_t frame) = 0;

  std::shared_ptr<const IndexedImage> image_;
  std::deque<std::uint32_t> planned_;
  Work work_;
};

// How an image's stored pixels are shown.
struct ImageView {
  // Both fail past the limits on size.
  absl::StatusOr<Size> ShownSize(Size stored) const;
  absl::StatusOr<FramePtr> Show(av::Ptr<AVFrame> pixels) const;

  AVCodecID codec = AV_CODEC_ID_NONE;
  Orientation orientation;
  AVRational pixel_aspect = {1, 1};
};

// A frame whose pixels are uninitialised. Fails past the limits on size.
absl::StatusOr<av::Ptr<AVFrame>> AllocatePixels(AVPixelFormat format, Size size);

// Copies rows that have no padding into a frame with one plane.
absl::StatusOr<av::Ptr<AVFrame>> CopyPixels(const void* rows, AVPixelFormat format, Size size);

// The picture in a packet that needs no other, or null if the decoder cannot make one of it.
absl::StatusOr<av::Ptr<AVFrame>> DecodeAlone(AVCodecContext& decoder, const AVPacket& packet);

// As much of the range as the source has.
absl::StatusOr<std::string> ReadRange(const ByteSource& source, ByteRange range);

}  // namespace viva
