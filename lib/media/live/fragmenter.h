#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "media/ffmpeg.h"
#include "media/indexer.h"

namespace viva {

// Turns the packets of one recording into fragments, and encodes nothing. Errors give the cause
// alone. Not thread-safe.
class Fragmenter {
 public:
  struct Cut {
    std::string bytes;
    Fragment fragment;    // All but its offset.
    Segment description;  // Describes these bytes alone.
  };

  // Whether MPEG-TS can carry the stream.
  static bool CanHold(const AVStream& stream);

  // `sound` may be null. Both streams must outlive the fragmenter.
  static absl::StatusOr<std::unique_ptr<Fragmenter>> Create(const AVStream& picture,
                                                            const AVStream* sound);
  Fragmenter(const Fragmenter&) = delete;
  Fragmenter& operator=(const Fragmenter&) = delete;
  ~Fragmenter();

  // Whether a packet of the picture goes on from the last, with no jump of the clock.
  bool Continues(const AVPacket& packet) const;
  // From the recording's start, and from that of the fragment under way, up to such a packet.
  double SecondsUntil(const AVPacket& packet) const;
  double SecondsOfFragmentUntil(const AVPacket& packet) const;

  // Consumes the packet. The first packet must be a keyframe.
  absl::Status Add(AVPacket& packet);
  // Ends the fragment under way, before the keyframe `next` if one follows. None if it has no
  // frame.
  absl::StatusOr<std::optional<Cut>> Finish(const AVPacket* next);

 private:
  Fragmenter(const AVStream& picture, const AVStream* sound) : picture_(picture), sound_(sound) {}

  // When it is shown and decoded, in ticks on the recording's own clock.
  std::pair<std::int64_t, std::int64_t> TicksOf(const AVPacket& packet) const;

  const AVStream& picture_;
  const AVStream* sound_;
  std::string bytes_;
  av::Ptr<AVIOContext> io_;
  AVFormatContext* muxer_ = nullptr;

  std::optional<std::int64_t> origin_;  // The sender's time of the first frame, in ticks.
  std::optional<std::int64_t> fragment_start_;
  std::int64_t next_shown_ = 0;
  std::int64_t last_decoded_ = -1;
  std::int64_t last_sound_ = -1;
  Fragment last_;
};

}  // namespace viva
