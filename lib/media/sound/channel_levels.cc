#include "media/sound/channel_levels.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <numeric>

namespace viva {
namespace {

constexpr std::size_t kMostChannels = 64;              // FFmpeg mixes no more.
constexpr std::size_t kMostMeasuredSamples = 1 << 15;  // Of one channel in one stretch.

constexpr double kLoud = 1e-4;    // -40 dB, which is above any noise floor.
constexpr double kSilent = 3e-7;  // -65 dB.
// Between those two, sound differs from a noise floor by rising 8 dB above its usual level.
constexpr double kUnsteady = 6;
// A channel is dead if it is 20 dB below the loudest and has no sound. At 30 dB below, whatever it
// has is crosstalk.
constexpr double kFaint = 1e-2;
constexpr double kCrosstalk = 1e-3;
// Channels cancel if their mix has this share of the power that unrelated channels would give.
constexpr double kCancelled = 0.25;

template <typename Sample>
void AppendAs(const AVFrame& frame, int channel, double zero, double full_scale,
              std::vector<float>& samples) {
  const bool is_planar = av_sample_fmt_is_planar(static_cast<AVSampleFormat>(frame.format));
  const std::ptrdiff_t step = is_planar ? 1 : frame.ch_layout.nb_channels;
  const auto* data = reinterpret_cast<const Sample*>(frame.extended_data[is_planar ? channel : 0]) +
                     (is_planar ? 0 : channel);
  const double scale = 1 / full_scale;
  for (int i = 0; i < frame.nb_samples && samples.size() < kMostMeasuredSamples; ++i) {
    const double sample = (static_cast<double>(data[i * step]) - zero) * scale;
    samples.push_back(std::isnan(sample) ? 0 : static_cast<float>(std::clamp(sample, -1.0, 1.0)));
  }
}

void AppendChannel(const AVFrame& frame, int channel, std::vector<float>& samples) {
  switch (av_get_packed_sample_fmt(static_cast<AVSampleFormat>(frame.format))) {
    case AV_SAMPLE_FMT_U8: return AppendAs<std::uint8_t>(frame, channel, 0x1p7, 0x1p7, samples);
    case AV_SAMPLE_FMT_S16: return AppendAs<std::int16_t>(frame, channel, 0, 0x1p15, samples);
    case AV_SAMPLE_FMT_S32: return AppendAs<std::int32_t>(frame, channel, 0, 0x1p31, samples);
    case AV_SAMPLE_FMT_S64: return AppendAs<std::int64_t>(frame, channel, 0, 0x1p63, samples);
    case AV_SAMPLE_FMT_FLT: return AppendAs<float>(frame, channel, 0, 1, samples);
    case AV_SAMPLE_FMT_DBL: return AppendAs<double>(frame, channel, 0, 1, samples);
    default: return;
  }
}

// Each channel's share in the mix that ResamplerFor makes without signs, up to a common factor.
// All are 0 if FFmpeg cannot mix the layout.
std::vector<double> UsualShares(const AVChannelLayout& layout) {
  std::vector<double> shares(layout.nb_channels, 1);
  if (layout.order != AV_CHANNEL_ORDER_NATIVE || layout.nb_channels == 1 ||
      layout.u.mask == AV_CH_LAYOUT_STEREO) {
    return shares;
  }
  AVChannelLayout mono;
  av_channel_layout_default(&mono, 1);
  constexpr double kLevel = 1 / std::numbers::sqrt2;  // FFmpeg's for the centre and the surrounds.
  std::vector<double> matrix(kMostChannels * kMostChannels);
  if (swr_build_matrix2(&layout, &mono, kLevel, kLevel, 0, 1, 1, matrix.data(), kMostChannels,
                        AV_MATRIX_ENCODING_NONE, nullptr) < 0) {
    std::ranges::fill(matrix, 0);
  }
  std::copy_n(matrix.begin(), shares.size(), shares.begin());
  return shares;
}

}  // namespace

void ChannelLevels::AddStretch(const std::vector<av::Ptr<AVFrame>>& frames) {
  if (frames.empty()) return;
  if (shares_.empty()) {
    const AVChannelLayout& layout = frames[0]->ch_layout;
    if (layout.nb_channels < 1 || layout.nb_channels > static_cast<int>(kMostChannels)) return;
    shares_ = UsualShares(layout);
    is_surround_ = layout.order == AV_CHANNEL_ORDER_NATIVE && layout.nb_channels > 2;
    centre_ = av_channel_layout_index_from_channel(&layout, AV_CHAN_FRONT_CENTER);
    powers_.resize(channels());
    products_.resize(channels() * channels());
  }
  std::vector<std::vector<float>> samples(channels());
  for (const av::Ptr<AVFrame>& frame : frames) {
    if (frame->ch_layout.nb_channels != std::ssize(samples)) continue;
    for (int channel = 0; channel < std::ssize(samples); ++channel)
      AppendChannel(*frame, channel, samples[channel]);
  }
  const auto count = static_cast<double>(samples[0].size());
  for (std::size_t a = 0; a < channels() && count > 0; ++a) {
    // An input with nothing plugged in may rest at a level other than zero.
    const double offset = std::accumulate(samples[a].begin(), samples[a].end(), 0.0) / count;
    for (float& sample : samples[a]) sample -= static_cast<float>(offset);
    for (std::size_t b = 0; b <= a; ++b) {
      const double product =
          std::inner_product(samples[a].begin(), samples[a].end(), samples[b].begin(), 0.0);
      products_[a * channels() + b] += product;
      if (a == b) powers_[a].push_back(product / count);
    }
  }
}

double ChannelLevels::Covariance(std::size_t a, std::size_t b) const {
  return products_[std::max(a, b) * channels() + std::min(a, b)];
}

double ChannelLevels::Loudest() const {
  double loudest = 0;
  for (const std::vector<double>& powers : powers_) {
    if (!powers.empty()) loudest = std::max(loudest, std::ranges::max(powers));
  }
  return loudest;
}

bool ChannelLevels::HasSoundIn(std::size_t channel) const {
  std::vector<double> powers = powers_[channel];
  if (powers.empty()) return false;
  std::ranges::sort(powers);
  return powers.back() >= std::clamp(kUnsteady * powers[powers.size() / 2], kSilent, kLoud);
}

bool ChannelLevels::HasSound() const {
  for (std::size_t channel = 0; channel < channels(); ++channel) {
    if (HasSoundIn(channel)) return true;
  }
  return false;
}

bool ChannelLevels::IsLive(std::size_t channel) const {
  // A film's effects can be far louder than the speech in its other channels.
  if (is_surround_ && HasSoundIn(channel)) return true;
  return std::ranges::max(powers_[channel]) >=
         Loudest() * (HasSoundIn(channel) ? kCrosstalk : kFaint);
}

bool ChannelLevels::UsualMixLosesSound() const {
  if (Loudest() < kSilent) return false;
  double mixed = 0;
  double unrelated = 0;
  std::vector<std::size_t> live;
  for (std::size_t a = 0; a < channels(); ++a) {
    if (IsLive(a)) live.push_back(a);
    unrelated += shares_[a] * shares_[a] * Covariance(a, a);
    for (std::size_t b = 0; b < channels(); ++b)
      mixed += shares_[a] * shares_[b] * Covariance(a, b);
  }
  const auto is_dropped = [&](std::size_t channel) { return shares_[channel] == 0; };
  if (mixed < kCancelled * unrelated || std::ranges::all_of(live, is_dropped)) return true;
  // Surround sound often rests some of its channels, and old films have only the centre.
  if (is_surround_) return live.size() == 1 && static_cast<int>(live[0]) != centre_;
  return live.size() < channels();
}

bool ChannelLevels::IsPlainlyOrdinary() const {
  return Loudest() >= kLoud && !UsualMixLosesSound();
}

std::vector<std::int64_t> ChannelLevels::Signs() const {
  if (!UsualMixLosesSound()) return {};
  std::vector<std::int64_t> signs(channels());
  for (std::size_t a = 0; a < channels(); ++a) {
    if (!IsLive(a)) continue;
    double with_earlier = 0;
    for (std::size_t b = 0; b < a; ++b)
      with_earlier += static_cast<double>(signs[b]) * Covariance(a, b);
    signs[a] = with_earlier < -kCancelled * Covariance(a, a) ? -1 : 1;
  }
  return signs;
}

}  // namespace viva
