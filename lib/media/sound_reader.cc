#include "media/sound_reader.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>
#include <tuple>
#include <utility>

#include "core/status.h"
#include "media/packet_reader.h"
#include "viva/value.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace viva {
namespace {

// Times are in microseconds.
constexpr std::int64_t kSecond = AV_TIME_BASE;
// Decoders and the resampler need this much on either side of what is wanted.
constexpr std::int64_t kMargin = kSecond / 2;
// Containers round their times. Any more than this is a gap or an overlap in the sound.
constexpr std::int64_t kMostJitter = 30'000;
constexpr int kHighestRate = 768'000;

// Lays decoded frames onto the video's clock. Those that follow on each other make one run, which
// goes through one resampler.
class Mixer {
 public:
  Mixer(std::span<float> samples, std::int64_t first_second)
      : samples_(samples), first_sample_(first_second * Audio::kRate) {}

  // False if the frame's format cannot be converted.
  bool Add(const AVFrame& frame) {
    const bool follows = resampler_ && FormatOf(frame) == format_ &&
                         (frame.pts == AV_NOPTS_VALUE ||
                          std::abs(frame.pts - TimeReached(frame.sample_rate)) <= kMostJitter);
    if (!follows) {
      EndRun();
      if (!StartRun(frame)) return false;
    }
    taken_ += frame.nb_samples;
    Convert(frame.extended_data, frame.nb_samples);
    return true;
  }

  void EndRun() {
    if (resampler_) Convert(nullptr, 0);
    resampler_.reset();
  }

 private:
  using Format = std::tuple<int, int, int>;

  static Format FormatOf(const AVFrame& frame) {
    return {frame.format, frame.sample_rate, frame.ch_layout.nb_channels};
  }

  std::int64_t TimeReached(int rate) const { return start_ + av_rescale(taken_, kSecond, rate); }

  bool StartRun(const AVFrame& frame) {
    if (frame.pts == AV_NOPTS_VALUE || frame.sample_rate > kHighestRate) return false;
    const AVChannelLayout mono = AV_CHANNEL_LAYOUT_MONO;
    SwrContext* made = nullptr;
    swr_alloc_set_opts2(&made, &mono, AV_SAMPLE_FMT_FLT, Audio::kRate, &frame.ch_layout,
                        static_cast<AVSampleFormat>(frame.format), frame.sample_rate, 0, nullptr);
    av::Ptr<SwrContext> resampler(made);
    if (!resampler) return false;
    av_opt_set_double(made, "rematrix_maxval", 1, 0);  // So that mixing makes nothing louder.
    if (const int channels = frame.ch_layout.nb_channels;
        frame.ch_layout.order != AV_CHANNEL_ORDER_NATIVE) {
      swr_set_matrix(made, std::vector(channels, 1.0 / channels).data(), channels);
    }
    // Silence leads in from a whole second, where the samples of both rates coincide.
    const std::int64_t second = av_rescale_rnd(frame.pts, 1, kSecond, AV_ROUND_DOWN);
    const auto lead = av_rescale(frame.pts - second * kSecond, frame.sample_rate, kSecond);
    if (swr_init(made) < 0 || swr_inject_silence(made, static_cast<int>(lead)) < 0) return false;

    resampler_ = std::move(resampler);
    format_ = FormatOf(frame);
    start_ = frame.pts;
    taken_ = 0;
    next_sample_ = second * Audio::kRate;
    return true;
  }

  void Convert(const std::uint8_t* const* planes, int count) {
    std::vector<float> converted(std::max(0, swr_get_out_samples(resampler_.get(), count)));
    auto* out = reinterpret_cast<std::uint8_t*>(converted.data());
    const int made =
        swr_convert(resampler_.get(), &out, static_cast<int>(converted.size()), planes, count);
    const std::int64_t first = std::exchange(next_sample_, next_sample_ + std::max(made, 0));
    const std::int64_t end = std::min(next_sample_, first_sample_ + std::ssize(samples_));
    const std::int64_t lead_end = av_rescale(start_, Audio::kRate, kSecond);
    for (std::int64_t i = std::max({first, first_sample_, lead_end}); i < end; ++i) {
      const float sample = converted[i - first];
      samples_[i - first_sample_] = std::isfinite(sample) ? sample : 0;
    }
  }

  const std::span<float> samples_;
  const std::int64_t first_sample_;

  // Of the run under way.
  av::Ptr<SwrContext> resampler_;
  Format format_;
  std::int64_t start_ = 0;
  std::int64_t taken_ = 0;  // Samples at its own rate.
  std::int64_t next_sample_ = 0;
};

absl::StatusOr<av::Ptr<AVCodecContext>> OpenDecoder(const AVCodecParameters& parameters) {
  const AVCodec* codec = avcodec_find_decoder(parameters.codec_id);
  av::Ptr<AVCodecContext> decoder = av::Own(avcodec_alloc_context3(codec));
  int code = avcodec_parameters_to_context(decoder.get(), &parameters);
  decoder->thread_count = 1;
  decoder->pkt_timebase = AV_TIME_BASE_Q;
  if (code >= 0) code = avcodec_open2(decoder.get(), codec, nullptr);
  if (code < 0) return MediaError("the decoder of its sound does not start: ", av::ErrorText(code));
  return decoder;
}

// A null packet drains the decoder. False if any of it is lost.
bool Feed(AVCodecContext& decoder, const AVPacket* packet, Mixer& mixer) {
  bool whole = avcodec_send_packet(&decoder, packet) >= 0;
  const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  int code = 0;
  while ((code = avcodec_receive_frame(&decoder, frame.get())) >= 0) whole &= mixer.Add(*frame);
  return whole && (code == AVERROR(EAGAIN) || code == AVERROR_EOF);
}

}  // namespace

absl::StatusOr<DecodedSound> DecodeSound(std::shared_ptr<const ByteSource> source,
                                         PacketIndex index, std::int64_t first_second,
                                         int seconds) {
  const av::QuietLog log;
  ASSIGN_OR_RETURN(PacketReader packets,
                   PacketReader::Open(std::move(source), std::move(index), Demuxer::Track::kSound));
  ASSIGN_OR_RETURN(const auto decoder, OpenDecoder(*packets.stream().codecpar));
  DecodedSound sound{std::vector<float>(std::size_t{Audio::kRate} * seconds)};
  Mixer mixer(sound.samples, first_second);

  const std::int64_t begin = first_second * kSecond;
  const std::int64_t end = begin + seconds * kSecond;
  const std::vector<std::int64_t>& times = packets.index().frames;
  for (std::int64_t i = 0; i < std::ssize(times); ++i) {
    const std::int64_t until = i + 1 < std::ssize(times) ? times[i + 1] : times[i] + kSecond;
    if (times[i] >= end + kMargin || std::max(times[i], until) < begin - kMargin) continue;
    ASSIGN_OR_RETURN(AVPacket* const packet, packets.Read(i));
    if (!packet) {
      sound.damaged = true;
      break;
    }
    packet->pts = times[i];
    packet->dts = AV_NOPTS_VALUE;
    packet->duration = 0;
    // The packets that lead in may lack those that they build on.
    if (!Feed(*decoder, packet, mixer) && times[i] >= begin && times[i] < end) sound.damaged = true;
  }
  Feed(*decoder, nullptr, mixer);
  mixer.EndRun();
  sound.bytes_read = packets.TakeBytesRead();
  return sound;
}

}  // namespace viva
