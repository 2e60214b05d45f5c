#include "media/lossless.h"

#include <algorithm>
#include <array>

#include "core/bytes.h"
#include "core/frame.h"
#include "core/status.h"
#include "media/demuxer.h"
#include "media/ffmpeg.h"

namespace viva {
namespace {

constexpr std::array<int, 3> kPlaneOfChannel = {2, 0, 1};  // RGB is stored as GBR.

absl::Status CheckCoding(int code) { return av::Check(code, "the lossless codec failed: "); }

// Makes `context` one for pictures of this size, unless it is.
absl::Status Open(av::Ptr<AVCodecContext>& context, const AVCodec* codec, int width, int height,
                  std::string_view setup) {
  if (context && context->width == width && context->height == height) return absl::OkStatus();
  if (!codec) return MediaError("this FFmpeg lacks the codec utvideo");
  context.reset();
  av::Ptr<AVCodecContext> fresh = av::Own(avcodec_alloc_context3(codec));
  fresh->width = width;
  fresh->height = height;
  fresh->pix_fmt = AV_PIX_FMT_GBRP;
  fresh->codec_tag = MKTAG('U', 'L', 'R', 'G');
  fresh->time_base = {1, 1};
  fresh->slices = 1;
  if (!setup.empty()) {
    fresh->extradata =
        static_cast<std::uint8_t*>(av_mallocz(setup.size() + AV_INPUT_BUFFER_PADDING_SIZE));
    if (!fresh->extradata) throw std::bad_alloc();
    fresh->extradata_size = static_cast<int>(setup.size());
    std::ranges::copy(setup, fresh->extradata);
  }
  RETURN_IF_ERROR(CheckCoding(avcodec_open2(fresh.get(), codec, nullptr)));
  context = std::move(fresh);
  return absl::OkStatus();
}

// Calls `visit(planar sample, packed sample)` for each.
void ForEachSample(const AVFrame& frame, const Image& image, const auto& visit) {
  const std::ptrdiff_t width = image.width;
  for (std::ptrdiff_t y = 0; y < image.height; ++y) {
    for (int c = 0; c < 3; ++c) {
      std::uint8_t* planar =
          frame.data[kPlaneOfChannel[c]] + y * frame.linesize[kPlaneOfChannel[c]];
      std::uint8_t* packed = image.rgb.get() + 3 * y * width + c;
      for (std::ptrdiff_t x = 0; x < width; ++x) visit(planar[x], packed[3 * x]);
    }
  }
}

}  // namespace

absl::StatusOr<std::string> EncodeLossless(const Image& image) {
  const av::QuietLog log;
  thread_local av::Ptr<AVCodecContext> encoder;
  RETURN_IF_ERROR(
      Open(encoder, avcodec_find_encoder(AV_CODEC_ID_UTVIDEO), image.width, image.height, {}));
  const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  frame->format = AV_PIX_FMT_GBRP;
  frame->width = image.width;
  frame->height = image.height;
  RETURN_IF_ERROR(CheckCoding(av_frame_get_buffer(frame.get(), 0)));
  ForEachSample(*frame, image, [](std::uint8_t& planar, std::uint8_t packed) { planar = packed; });
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  RETURN_IF_ERROR(CheckCoding(avcodec_send_frame(encoder.get(), frame.get())));
  RETURN_IF_ERROR(CheckCoding(avcodec_receive_packet(encoder.get(), packet.get())));

  std::string encoded;
  Put<std::int32_t>(encoded, image.width);
  Put<std::int32_t>(encoded, image.height);
  PutText(encoded, av::Bytes(encoder->extradata, encoder->extradata_size));
  PutText(encoded, av::Bytes(packet->data, packet->size));
  return encoded;
}

absl::StatusOr<Image> DecodeLossless(std::string_view encoded) {
  ByteReader in(encoded);
  const auto width = in.Get<std::int32_t>();
  const auto height = in.Get<std::int32_t>();
  const std::string_view setup = in.Text();
  const std::string_view data = in.Text();
  if (!in.ok() || data.empty()) return MediaError("a lossless frame is cut short");
  RETURN_IF_ERROR(CheckFrameSize(width, height));

  const av::QuietLog log;
  thread_local av::Ptr<AVCodecContext> decoder;
  RETURN_IF_ERROR(Open(decoder, avcodec_find_decoder(AV_CODEC_ID_UTVIDEO), width, height, setup));
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  RETURN_IF_ERROR(CheckCoding(av_new_packet(packet.get(), static_cast<int>(data.size()))));
  std::ranges::copy(data, packet->data);
  const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  RETURN_IF_ERROR(CheckCoding(avcodec_send_packet(decoder.get(), packet.get())));
  RETURN_IF_ERROR(CheckCoding(avcodec_receive_frame(decoder.get(), frame.get())));

  Image image = BlankImage({width, height});
  ForEachSample(*frame, image, [](std::uint8_t planar, std::uint8_t& packed) { packed = planar; });
  return image;
}

}  // namespace viva
