#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "media/ffmpeg.h"
#include "media/sound_reader.h"

namespace viva {

// Turns sound that MPEG-TS cannot hold, such as a camera's G.711, into AAC on the same clock.
// Errors give the cause alone. Not thread-safe.
class SoundTranscoder {
 public:
  using Packets = std::vector<av::Ptr<AVPacket>>;

  static absl::StatusOr<std::unique_ptr<SoundTranscoder>> Create(const AVStream& input);

  // Describes the packets that come out. It has the index of the input's stream.
  const AVStream& stream() const { return *holder_->streams[0]; }

  // Takes a packet of the input, or null at its end. Sound that cannot be decoded is left out.
  Packets Transcode(AVPacket* packet);

 private:
  explicit SoundTranscoder(const AVStream& input);

  void Take(const AVFrame& frame);
  void Encode(int count, Packets& packets);
  void Receive(const AVFrame* frame, Packets& packets);
  std::int64_t waiting_samples() const { return std::ssize(waiting_) / format_.channels; }

  const AVRational input_time_base_;
  const SoundFormat format_;
  av::Ptr<AVCodecContext> decoder_;
  av::Ptr<AVCodecContext> encoder_;
  av::Ptr<AVFormatContext> holder_;  // FFmpeg makes a stream only within a container.
  av::Ptr<SwrContext> resampler_;
  std::tuple<int, int, int> resampled_from_;   // The format, the rate and the channels.
  std::deque<float> waiting_;                  // Too few samples for a frame, interleaved.
  std::optional<std::int64_t> first_waiting_;  // Its time, in samples.
};

}  // namespace viva
