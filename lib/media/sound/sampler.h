#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "media/ffmpeg.h"

namespace viva {

// Keeps some short stretches of a track while its packets go by, so that judging its sound takes
// no second read. It decodes nothing, and its memory does not grow with the track.
class SoundSampler {
 public:
  struct Stretch {
    std::vector<av::Ptr<AVPacket>> packets;
    std::int64_t number = 0;  // Among all of the track's stretches.
    std::int64_t bytes = 0;
    // How likely it is to be loud: the peak of PCM, and else what the encoder has spent on it.
    std::int64_t promise = 0;
    double seconds = 0;
  };

  // The file's `tracks` share a budget of stretches.
  SoundSampler(const AVStream& stream, std::size_t tracks);

  void Add(const AVPacket& packet);
  // Up to `most` stretches: the most promising, and then some that are spread over the track.
  std::vector<const Stretch*> Choose(std::size_t most);

 private:
  void EndStretch();

  AVCodecID codec_;
  double seconds_a_tick_;
  std::size_t most_spread_;
  std::int64_t stride_ = 1;  // Every stretch whose number is a multiple of this is in `spread_`.
  Stretch current_;
  std::vector<std::shared_ptr<const Stretch>> spread_;
  std::vector<std::shared_ptr<const Stretch>> promising_;  // The most promising is first.
};

}  // namespace viva
