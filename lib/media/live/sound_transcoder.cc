#include "media/live/sound_transcoder.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "core/status.h"
#include "media/sound/decoding.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace viva {
namespace {

// The encoder holds back two frames, which at a telephone's rate would be a quarter of a second.
constexpr int kRate = 48'000;
constexpr std::int64_t kBitsAChannel = 64'000;
// A sender's times waver by this many samples. More is a gap or an overlap, and past the second
// limit its clock has jumped.
constexpr std::int64_t kWaveringSamples = kRate / 16;
constexpr std::int64_t kLongestGapSamples = kRate;

}  // namespace

SoundTranscoder::SoundTranscoder(const AVStream& input)
    : input_time_base_(input.time_base),
      format_{kRate, std::clamp(input.codecpar->ch_layout.nb_channels, 1, 2)},
      holder_(av::Own(avformat_alloc_context())) {}

absl::StatusOr<std::unique_ptr<SoundTranscoder>> SoundTranscoder::Create(const AVStream& input) {
  const av::QuietLog log;
  if (!avcodec_find_decoder(input.codecpar->codec_id))
    return MediaError("FFmpeg has no decoder for it");
  const AVCodec* aac = avcodec_find_encoder_by_name("aac");
  if (!aac) return MediaError("this FFmpeg has no encoder for AAC");
  std::unique_ptr<SoundTranscoder> made(new SoundTranscoder(input));
  ASSIGN_OR_RETURN(made->decoder_, OpenSoundDecoder(*input.codecpar));

  made->encoder_ = av::Own(avcodec_alloc_context3(aac));
  AVCodecContext& encoder = *made->encoder_;
  encoder.sample_fmt = AV_SAMPLE_FMT_FLTP;
  encoder.sample_rate = kRate;
  encoder.time_base = {1, kRate};
  encoder.bit_rate = kBitsAChannel * made->format_.channels;
  encoder.flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
  av_channel_layout_default(&encoder.ch_layout, made->format_.channels);
  av_opt_set(encoder.priv_data, "aac_coder", "fast", 0);
  RETURN_IF_ERROR(av::Check(avcodec_open2(&encoder, aac, nullptr)));

  AVStream* stream = avformat_new_stream(made->holder_.get(), nullptr);
  if (!stream) throw std::bad_alloc();
  stream->index = input.index;
  stream->time_base = encoder.time_base;
  RETURN_IF_ERROR(av::Check(avcodec_parameters_from_context(stream->codecpar, &encoder)));
  return made;
}

SoundTranscoder::Packets SoundTranscoder::Transcode(AVPacket* packet) {
  const av::QuietLog log;
  if (packet && packet->pts != AV_NOPTS_VALUE)
    packet->pts = av::Microseconds(packet->pts, input_time_base_);
  DecodePacket(*decoder_, packet, [&](const av::Ptr<AVFrame>& frame) { Take(*frame); });
  Packets packets;
  while (waiting_samples() >= encoder_->frame_size) Encode(encoder_->frame_size, packets);
  if (packet) return packets;
  if (!waiting_.empty()) Encode(static_cast<int>(waiting_samples()), packets);
  Receive(nullptr, packets);
  encoder_.reset();  // It logs its statistics as it closes.
  return packets;
}

void SoundTranscoder::Take(const AVFrame& frame) {
  if (frame.sample_rate < kLowestSampleRate || frame.sample_rate > kHighestSampleRate) return;
  const std::tuple kind(frame.format, frame.sample_rate, frame.ch_layout.nb_channels);
  if (std::exchange(resampled_from_, kind) != kind) resampler_ = ResamplerFor(frame, format_);
  if (!resampler_) return;

  if (frame.pts != AV_NOPTS_VALUE) {
    const std::int64_t time =
        av_rescale(frame.pts, kRate, AV_TIME_BASE) - swr_get_delay(resampler_.get(), kRate);
    const std::int64_t gap = time - first_waiting_.value_or(0) - waiting_samples();
    if (!first_waiting_ || std::abs(gap) > kLongestGapSamples) {
      first_waiting_ = time - waiting_samples();
    } else if (gap > kWaveringSamples) {
      waiting_.resize(waiting_.size() + gap * format_.channels);
    } else if (gap < -kWaveringSamples) {
      return;
    }
  }
  if (!first_waiting_) return;
  const int room = std::max(0, swr_get_out_samples(resampler_.get(), frame.nb_samples));
  std::vector<float> samples(std::size_t{1} * room * format_.channels);
  auto* out = reinterpret_cast<std::uint8_t*>(samples.data());
  const int count =
      swr_convert(resampler_.get(), &out, room, frame.extended_data, frame.nb_samples);
  samples.resize(std::size_t{1} * std::max(0, count) * format_.channels);
  // The encoder refuses samples that are far too loud, or are no numbers.
  for (const float sample : samples)
    waiting_.push_back(std::isnan(sample) ? 0 : std::clamp(sample, -1.0F, 1.0F));
}

void SoundTranscoder::Encode(int count, Packets& packets) {
  const av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  frame->format = AV_SAMPLE_FMT_FLTP;
  frame->nb_samples = count;
  av_channel_layout_default(&frame->ch_layout, format_.channels);
  if (av_frame_get_buffer(frame.get(), 0) < 0) throw std::bad_alloc();
  for (int i = 0; i < count; ++i) {
    for (int channel = 0; channel < format_.channels; ++channel, waiting_.pop_front())
      reinterpret_cast<float*>(frame->data[channel])[i] = waiting_.front();
  }
  frame->pts = first_waiting_.value();
  first_waiting_ = frame->pts + count;
  Receive(frame.get(), packets);
}

void SoundTranscoder::Receive(const AVFrame* frame, Packets& packets) {
  avcodec_send_frame(encoder_.get(), frame);
  while (true) {
    av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
    if (avcodec_receive_packet(encoder_.get(), packet.get()) < 0) return;
    packet->stream_index = stream().index;
    packets.push_back(std::move(packet));
  }
}

}  // namespace viva
