#include "media/sound_reader.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <span>
#include <utility>

#include "core/status.h"
#include "media/packet_reader.h"
#include "media/sound/decoding.h"
#include "media/tracks/joined_reader.h"

namespace viva {
namespace {

// Times are in microseconds.
constexpr std::int64_t kSecond = AV_TIME_BASE;
// Decoders and the resampler need this much on either side of what is wanted.
constexpr std::int64_t kMargin = kSecond / 2;
// This bounds the memory that a run takes.
constexpr std::int64_t kLongestRun = 60 * kSecond;

// Lays decoded frames onto the video's clock. Those that follow on each other make one run, which
// goes through one resampler.
class Mixer {
 public:
  Mixer(std::span<float> samples, std::int64_t first_second, SoundFormat format,
        std::span<const std::int64_t> signs)
      : samples_(samples),
        format_(format),
        signs_(signs),
        first_sample_(first_second * format.rate) {}

  void Add(av::Ptr<AVFrame> frame) {
    if (frame->pts == AV_NOPTS_VALUE && !run_.empty()) frame->pts = starts_.back() + RunLength();
    if (frame->pts == AV_NOPTS_VALUE || frame->sample_rate < kLowestSampleRate ||
        frame->sample_rate > kHighestSampleRate) {
      whole_ = false;
      return;
    }
    if (!run_.empty() && !Follows(*frame)) EndRun();
    starts_.push_back(frame->pts - RunLength());
    length_ += frame->nb_samples;
    run_.push_back(std::move(frame));
  }

  // Returns whether all frames could be used.
  bool Finish() {
    if (!run_.empty()) EndRun();
    return whole_;
  }

 private:
  std::int64_t RunLength() const {
    return run_.empty() ? 0 : av_rescale(length_, kSecond, run_[0]->sample_rate);
  }

  bool Follows(const AVFrame& frame) const {
    const AVFrame& first = *run_[0];
    return frame.format == first.format && frame.sample_rate == first.sample_rate &&
           frame.ch_layout.nb_channels == first.ch_layout.nb_channels &&
           std::abs(frame.pts - RunLength() - starts_[0]) <= kMostSoundJitter &&
           RunLength() < kLongestRun;
  }

  void EndRun() {
    // Each frame's time is rounded, but together they tell the start to within a sample.
    const auto median = starts_.begin() + std::ssize(starts_) / 2;
    std::ranges::nth_element(starts_, median);
    whole_ &= Resample(*median);
    run_.clear();
    starts_.clear();
    length_ = 0;
  }

  bool Resample(std::int64_t start) {
    const av::Ptr<SwrContext> resampler = ResamplerFor(*run_[0], format_, signs_);
    // Silence leads in from a whole second, where the samples of both rates coincide.
    const std::int64_t second = av_rescale_rnd(start, 1, kSecond, AV_ROUND_DOWN);
    const std::int64_t lead = av_rescale(start - second * kSecond, run_[0]->sample_rate, kSecond);
    if (!resampler || swr_inject_silence(resampler.get(), static_cast<int>(lead)) < 0) return false;

    // These count the samples of all channels, from the first that is wanted.
    const std::int64_t channels = format_.channels;
    const std::int64_t begin =
        channels *
        std::max<std::int64_t>(0, av_rescale(start, format_.rate, kSecond) - first_sample_);
    std::int64_t next = channels * (second * format_.rate - first_sample_);
    const auto convert = [&](const std::uint8_t* const* planes, int count) {
      const int room = std::max(0, swr_get_out_samples(resampler.get(), count));
      std::vector<float> converted(room * channels);
      auto* out = reinterpret_cast<std::uint8_t*>(converted.data());
      converted.resize(channels *
                       std::max(0, swr_convert(resampler.get(), &out, room, planes, count)));
      for (const float sample : converted) {
        if (next >= begin && next < std::ssize(samples_) && std::isfinite(sample))
          samples_[next] = sample;
        ++next;
      }
    };
    for (const av::Ptr<AVFrame>& frame : run_) convert(frame->extended_data, frame->nb_samples);
    convert(nullptr, 0);
    return true;
  }

  const std::span<float> samples_;
  const SoundFormat format_;
  const std::span<const std::int64_t> signs_;
  const std::int64_t first_sample_;
  bool whole_ = true;

  std::vector<av::Ptr<AVFrame>> run_;
  std::vector<std::int64_t> starts_;  // The run's, going by each of its frames.
  std::int64_t length_ = 0;           // In its own samples.
};

}  // namespace

absl::StatusOr<DecodedSound> DecodeSound(std::shared_ptr<const ByteSource> source,
                                         PacketIndex index, std::int64_t first_second, int seconds,
                                         SoundFormat format) {
  if (!index.parts.empty()) return DecodeJoinedSound(source, index, first_second, seconds, format);
  const av::QuietLog log;
  ASSIGN_OR_RETURN(PacketReader packets,
                   PacketReader::Open(std::move(source), std::move(index), Demuxer::Track::kSound));
  ASSIGN_OR_RETURN(const auto decoder, OpenSoundDecoder(*packets.stream().codecpar));
  DecodedSound sound{std::vector<float>(std::size_t{1} * format.rate * format.channels * seconds)};
  Mixer mixer(sound.samples, first_second, format, packets.index().channel_signs);
  const auto mix = [&](av::Ptr<AVFrame> frame) { mixer.Add(std::move(frame)); };

  CodecSettings settings = packets.first_settings();
  const std::int64_t begin = first_second * kSecond;
  const std::int64_t end = begin + seconds * kSecond;
  const std::vector<std::int64_t>& times = packets.index().frames;
  for (std::int64_t i = 0; i < std::ssize(times); ++i) {
    const std::int64_t until = i + 1 < std::ssize(times) ? times[i + 1] : times[i] + kSecond;
    if (times[i] >= end + kMargin || std::max(times[i], until) < begin - kMargin) continue;
    ASSIGN_OR_RETURN(AVPacket* const packet, packets.Read(i, settings));
    if (!packet) {
      sound.damaged = true;
      break;
    }
    packet->pts = times[i];
    packet->dts = AV_NOPTS_VALUE;
    packet->duration = 0;
    // The packets that lead in may lack those that they build on.
    if (!DecodePacket(*decoder, packet, mix) && times[i] >= begin && times[i] < end)
      sound.damaged = true;
  }
  DecodePacket(*decoder, nullptr, mix);
  sound.damaged |= !mixer.Finish();
  sound.bytes_read = packets.TakeBytesRead();
  return sound;
}

}  // namespace viva
