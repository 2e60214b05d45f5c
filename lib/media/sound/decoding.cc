#include "media/sound/decoding.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/status.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace viva {
namespace {

// Each channel's share in the mix to mono. Empty if FFmpeg is to mix them by their layout.
std::vector<double> SharesOf(const AVChannelLayout& layout, std::span<const std::int64_t> signs) {
  std::vector<double> shares;
  if (std::ssize(signs) == layout.nb_channels) {
    // The index has heard only a sample of a dead channel, so that channel is added all the same.
    const auto live = std::max<std::ptrdiff_t>(1, std::ssize(signs) - std::ranges::count(signs, 0));
    for (const std::int64_t sign : signs)
      shares.push_back((sign < 0 ? -1.0 : 1.0) / static_cast<double>(live));
  } else if (layout.order != AV_CHANNEL_ORDER_NATIVE) {
    shares.assign(layout.nb_channels, 1.0 / layout.nb_channels);  // Unnamed channels count alike.
  }
  return shares;
}

}  // namespace

absl::StatusOr<av::Ptr<AVCodecContext>> OpenSoundDecoder(const AVCodecParameters& parameters) {
  const AVCodec* codec = avcodec_find_decoder(parameters.codec_id);
  av::Ptr<AVCodecContext> decoder = av::Own(avcodec_alloc_context3(codec));
  int code = avcodec_parameters_to_context(decoder.get(), &parameters);
  decoder->thread_count = 1;
  decoder->pkt_timebase = AV_TIME_BASE_Q;
  if (code >= 0) code = avcodec_open2(decoder.get(), codec, nullptr);
  if (code < 0) return MediaError("the decoder of its sound does not start: ", av::ErrorText(code));
  return decoder;
}

bool DecodePacket(AVCodecContext& decoder, const AVPacket* packet,
                  absl::FunctionRef<void(av::Ptr<AVFrame>)> on_frame) {
  const bool taken = avcodec_send_packet(&decoder, packet) >= 0;
  while (true) {
    av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
    const int code = avcodec_receive_frame(&decoder, frame.get());
    if (code < 0) return taken && (code == AVERROR(EAGAIN) || code == AVERROR_EOF);
    on_frame(std::move(frame));
  }
}

av::Ptr<SwrContext> ResamplerFor(const AVFrame& frame, SoundFormat format,
                                 std::span<const std::int64_t> signs) {
  AVChannelLayout layout;
  av_channel_layout_default(&layout, format.channels);
  SwrContext* made = nullptr;
  swr_alloc_set_opts2(&made, &layout, AV_SAMPLE_FMT_FLT, format.rate, &frame.ch_layout,
                      static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr);
  av::Ptr<SwrContext> resampler(made);
  if (!resampler) return nullptr;
  av_opt_set_double(made, "rematrix_maxval", 1, 0);  // So that mixing makes nothing louder.
  // A silent side loses nothing where stereo stays stereo.
  const bool stays_stereo = format.channels == 2 && frame.ch_layout.nb_channels == 2 &&
                            std::ranges::count(signs, -1) == 0;
  if (const std::vector<double> shares = SharesOf(frame.ch_layout, signs);
      !shares.empty() && !stays_stereo) {
    std::vector<double> matrix;
    for (int i = 0; i < format.channels; ++i)
      matrix.insert(matrix.end(), shares.begin(), shares.end());
    swr_set_matrix(made, matrix.data(), frame.ch_layout.nb_channels);
  }
  return swr_init(made) < 0 ? nullptr : std::move(resampler);
}

}  // namespace viva
