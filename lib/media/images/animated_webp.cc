// Animated WebP, through libwebp. FFmpeg decodes only the still kind.

#include <webp/demux.h>

#include <cstring>
#include <limits>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/display/image_tags.h"
#include "media/images/image_format.h"

namespace viva {
namespace {

// libwebp takes the whole file from memory.
constexpr std::int64_t kLargestWebp = std::int64_t{1} << 30;

bool IsAnimatedWebp(std::string_view head) {
  return head.size() > 20 && head.starts_with("RIFF") && head.substr(8, 8) == "WEBPVP8X" &&
         (head[20] & ANIMATION_FLAG) != 0;
}

ImageView ViewOfWebp(std::string_view bytes) {
  return {AV_CODEC_ID_WEBP, ExifOrientation(AV_CODEC_ID_WEBP, bytes).value_or(Orientation())};
}

WebPData WebpDataOf(std::string_view bytes) {
  return {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
}

absl::StatusOr<std::string> ReadWebp(const ByteSource& source) {
  const ByteRange all = {0, source.stamp().size};
  if (all.end > kLargestWebp)
    return MediaError("it is an animated WebP past the limit of ", kLargestWebp, " bytes");
  source.WillRead({all});
  return ReadRange(source, all);
}

absl::StatusOr<std::optional<ImageContents>> ListWebpFrames(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& /*stop*/) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadWebp(*source));
  const WebPData data = WebpDataOf(bytes);
  WebPDemuxState state = WEBP_DEMUX_PARSE_ERROR;
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> demuxer(
      WebPDemuxPartial(&data, &state), WebPDemuxDelete);
  if (!demuxer) return MediaError("it is an animated WebP whose list of frames is damaged");
  const Size canvas = {static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_WIDTH)),
                       static_cast<int>(WebPDemuxGetI(demuxer.get(), WEBP_FF_CANVAS_HEIGHT))};

  ImageContents contents{.codec = AV_CODEC_ID_WEBP};
  ASSIGN_OR_RETURN(contents.size, ViewOfWebp(bytes).ShownSize(canvas));
  if (state != WEBP_DEMUX_DONE) contents.damage = kImageCutOff;
  // Browsers slow down a frame that is this brief, since encoders write such times for "unset".
  constexpr int kTooBrief = 10;
  constexpr int kUnsetMilliseconds = 100;
  WebPIterator frame;
  for (int found = WebPDemuxGetFrame(demuxer.get(), 1, &frame); found && frame.complete;
       found = WebPDemuxNextFrame(&frame)) {
    const std::int64_t begin = frame.fragment.bytes - data.bytes;
    contents.frames.push_back(
        {.bytes = {begin, begin + static_cast<std::int64_t>(frame.fragment.size)},
         .milliseconds = frame.duration <= kTooBrief ? kUnsetMilliseconds : frame.duration,
         .is_key = false});
  }
  WebPDemuxReleaseIterator(&frame);
  return contents;
}

// Each frame is drawn over those before it, so the reader goes on from where it is, or starts anew.
class WebpReader final : public ImageReader {
 public:
  WebpReader(std::shared_ptr<const IndexedImage> image, std::shared_ptr<const std::string> bytes)
      : ImageReader(std::move(image)), bytes_(std::move(bytes)), view_(ViewOfWebp(*bytes_)) {}

 private:
  absl::Status OpenDecoder() {
    const WebPData data = WebpDataOf(*bytes_);
    int width = 0;
    int height = 0;
    WebPGetInfo(data.bytes, data.size, &width, &height);
    RETURN_IF_ERROR(CheckFrameSize(width, height));
    decoder_.reset(WebPAnimDecoderNew(&data, nullptr));
    WebPAnimInfo info;
    if (!decoder_ || !WebPAnimDecoderGetInfo(decoder_.get(), &info))
      return MediaError("libwebp's decoder does not start");
    size_ = {static_cast<int>(info.canvas_width), static_cast<int>(info.canvas_height)};
    return absl::OkStatus();
  }

  absl::StatusOr<Decoded> Decode(std::uint32_t frame) override {
    if (!decoder_) RETURN_IF_ERROR(OpenDecoder());
    if (frame >= first_undecodable_) return Decoded{.damaged = true};
    if (frame + 1 < drawn_) {
      WebPAnimDecoderReset(decoder_.get());
      drawn_ = 0;
    }
    for (int end = 0; drawn_ <= frame; ++drawn_) {
      if (WebPAnimDecoderGetNext(decoder_.get(), &canvas_, &end)) continue;
      first_undecodable_ = std::exchange(drawn_, 0);
      WebPAnimDecoderReset(decoder_.get());
      return Decoded{.damaged = true};
    }
    ASSIGN_OR_RETURN(av::Ptr<AVFrame> pixels, CopyPixels(canvas_, AV_PIX_FMT_RGBA, size_));
    ASSIGN_OR_RETURN(FramePtr picture, view_.Show(std::move(pixels)));
    return Decoded{std::move(picture)};
  }

  std::shared_ptr<const std::string> bytes_;
  ImageView view_;
  std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder_{
      nullptr, WebPAnimDecoderDelete};
  Size size_;
  std::uint8_t* canvas_ = nullptr;  // The decoder's own, which shows the last frame drawn.
  std::uint32_t drawn_ = 0;
  std::uint32_t first_undecodable_ = std::numeric_limits<std::uint32_t>::max();
};

// libwebp decodes only a whole file, so one that is cut off is made to end with its last frame.
void MendCutOffWebp(const PacketIndex& index, std::string& bytes) {
  constexpr std::size_t kRiffHeaderBytes = 8;
  ByteReader in(bytes);
  in.Bytes(4);
  if (in.Get<std::uint32_t>() + kRiffHeaderBytes <= bytes.size() || !in.ok()) return;
  const std::int64_t end = index.offsets.back() + index.sizes.back();
  bytes.resize(end + end % 2);
  const std::uint32_t size = bytes.size() - kRiffHeaderBytes;
  std::memcpy(&bytes[4], &size, sizeof size);
}

absl::StatusOr<OpenSegment> OpenWebp(const std::shared_ptr<const IndexedImage>& image) {
  ASSIGN_OR_RETURN(std::string read, ReadWebp(*image->source));
  MendCutOffWebp(image->index, read);
  return OpenSegment([image, bytes = std::make_shared<const std::string>(std::move(read))](
                         const Gpu*) { return std::make_unique<WebpReader>(image, bytes); });
}

}  // namespace

const ImageFormat kAnimatedWebpFormat = {IsAnimatedWebp, ListWebpFrames, OpenWebp};

}  // namespace viva
