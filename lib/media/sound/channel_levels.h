#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "media/ffmpeg.h"

namespace viva {

// What some stretches of a track tell about its channels. A power is a mean square, and that of
// full scale is 1.
class ChannelLevels {
 public:
  // Frames whose number of channels is not that of the first are passed over.
  void AddStretch(const std::vector<av::Ptr<AVFrame>>& frames);

  // The power of the loudest channel, in its loudest stretch.
  double Loudest() const;
  // Whether any channel has more than silence or a faint, steady noise.
  bool HasSound() const;
  // Whether the track is loud and its usual mix keeps that, so that no more need be heard.
  bool IsPlainlyOrdinary() const;
  // The value for PacketIndex::channel_signs: empty unless the usual mix loses sound.
  std::vector<std::int64_t> Signs() const;

 private:
  std::size_t channels() const { return shares_.size(); }
  double Covariance(std::size_t a, std::size_t b) const;
  bool HasSoundIn(std::size_t channel) const;
  bool IsLive(std::size_t channel) const;
  bool UsualMixLosesSound() const;

  std::vector<double> shares_;  // Each channel's, in the usual mix to mono.
  bool is_surround_ = false;
  int centre_ = -1;
  std::vector<std::vector<double>> powers_;  // By channel, then by stretch.
  std::vector<double> products_;             // For each pair of channels, summed over all samples.
};

}  // namespace viva
