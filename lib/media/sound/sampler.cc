#include "media/sound/sampler.h"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <optional>
#include <utility>

namespace viva {
namespace {

// A stretch ends at the first of these limits.
constexpr double kStretchSeconds = 0.25;
constexpr std::size_t kStretchPackets = 256;
constexpr std::int64_t kStretchBytes = 128 << 10;

constexpr std::size_t kMostPromising = 4;
// A wrong choice among tracks loses all of the sound, so several tracks get a larger sample.
constexpr std::size_t kSpreadOfOneTrack = 32;
constexpr std::size_t kSpreadOfAllTracks = 256;
constexpr std::size_t kLeastSpread = 16;

// The largest of some of the packet's samples, by their upper 16 bits. None unless it is PCM.
std::optional<std::int64_t> PeakOfPcm(AVCodecID codec, const AVPacket& packet) {
  bool is_big_endian = false;
  switch (codec) {
    case AV_CODEC_ID_PCM_S16BE:
    case AV_CODEC_ID_PCM_S24BE:
    case AV_CODEC_ID_PCM_S32BE:
    case AV_CODEC_ID_PCM_F32BE: is_big_endian = true; break;
    case AV_CODEC_ID_PCM_S16LE:
    case AV_CODEC_ID_PCM_S24LE:
    case AV_CODEC_ID_PCM_S32LE:
    case AV_CODEC_ID_PCM_F32LE: break;
    default: return std::nullopt;
  }
  constexpr std::int64_t kStep = 67;  // A prime, so that the steps visit every channel.
  const bool is_float = codec == AV_CODEC_ID_PCM_F32BE || codec == AV_CODEC_ID_PCM_F32LE;
  const int width = av_get_exact_bits_per_sample(codec) / 8;
  int peak = 0;
  for (std::int64_t i = 0; i + width <= packet.size; i += kStep * width) {
    const std::uint8_t* sample = packet.data + i;
    const int upper =
        is_big_endian ? sample[0] << 8 | sample[1] : sample[width - 1] << 8 | sample[width - 2];
    // Without its sign, a float's bits rise with its size.
    peak = std::max(peak, is_float ? upper & 0x7fff : std::abs(static_cast<std::int16_t>(upper)));
  }
  return peak;
}

}  // namespace

SoundSampler::SoundSampler(const AVStream& stream, std::size_t tracks)
    : codec_(stream.codecpar->codec_id),
      seconds_a_tick_(av_q2d(stream.time_base)),
      most_spread_(tracks == 1 ? kSpreadOfOneTrack
                               : std::max(kLeastSpread, kSpreadOfAllTracks / tracks)) {}

void SoundSampler::Add(const AVPacket& packet) {
  current_.packets.push_back(av::Own(av_packet_clone(&packet)));
  current_.bytes += packet.size;
  current_.seconds += static_cast<double>(packet.duration) * seconds_a_tick_;
  current_.promise = std::max(current_.promise, PeakOfPcm(codec_, packet).value_or(current_.bytes));
  if (current_.seconds >= kStretchSeconds || current_.packets.size() >= kStretchPackets ||
      current_.bytes >= kStretchBytes) {
    EndStretch();
  }
}

void SoundSampler::EndStretch() {
  const auto stretch =
      std::make_shared<const Stretch>(std::exchange(current_, {.number = current_.number + 1}));
  promising_.insert(
      std::ranges::upper_bound(promising_, stretch->promise, std::greater(), &Stretch::promise),
      stretch);
  if (promising_.size() > kMostPromising) promising_.pop_back();
  if (stretch->number % stride_ == 0) spread_.push_back(stretch);
  if (spread_.size() <= most_spread_) return;
  stride_ *= 2;
  std::erase_if(spread_, [&](const auto& kept) { return kept->number % stride_ != 0; });
}

std::vector<const SoundSampler::Stretch*> SoundSampler::Choose(std::size_t most) {
  if (!current_.packets.empty()) EndStretch();
  std::vector<const Stretch*> chosen;
  for (const auto& stretch : promising_) {
    if (chosen.size() < most / 3) chosen.push_back(stretch.get());
  }
  const std::size_t count = std::min(most - chosen.size(), spread_.size());
  for (std::size_t i = 0; i < count; ++i) {
    const Stretch* stretch = spread_[(2 * i + 1) * spread_.size() / (2 * count)].get();
    if (std::ranges::count(chosen, stretch) == 0) chosen.push_back(stretch);
  }
  return chosen;
}

}  // namespace viva
