#include "video/frame_source_segment.h"

#include <cmath>
#include <deque>
#include <utility>

#include "core/digest.h"
#include "core/status.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

constexpr std::int32_t kTicksPerSecond = 1'000'000;
constexpr double kLongestSeconds = 1e10;
constexpr int kLargestSide = 16384;

absl::StatusOr<Image> ReadSourceFrame(const FrameSource& source, std::int64_t frame) {
  absl::StatusOr<Image> image = Catching(kMediaError, [&] { return source.Read(frame); });
  if (!image.ok()) return MediaError("frame ", frame, ": ", image.status().message());
  if (!image->rgb || image->gpu || std::min(image->width, image->height) < 1 ||
      std::max(image->width, image->height) > kLargestSide)
    return MediaError("frame ", frame, " must have pixels in the host's memory, and at most ",
                      kLargestSide, " a side");
  return image;
}

class FrameSourceReader final : public FrameReader {
 public:
  explicit FrameSourceReader(std::shared_ptr<const FrameSource> source)
      : source_(std::move(source)) {}

  void Plan(std::vector<std::uint32_t> frames) override {
    planned_.assign(frames.begin(), frames.end());
  }

  absl::StatusOr<Decoded> Next() override {
    const std::uint32_t frame = planned_.front();
    planned_.pop_front();
    ASSIGN_OR_RETURN(Image image, ReadSourceFrame(*source_, frame));
    ++work_.frames_decoded;
    return Decoded{FrameOf(std::move(image))};
  }

  Work TakeWork() override { return std::exchange(work_, {}); }

 private:
  std::shared_ptr<const FrameSource> source_;
  std::deque<std::uint32_t> planned_;
  Work work_;
};

}  // namespace

absl::StatusOr<IndexedSegment> IndexFrameSource(const FrameSource& source) {
  const std::string fingerprint = source.Fingerprint();
  const std::vector<double> times = source.Timestamps();
  if (fingerprint.empty()) return MediaError("its fingerprint is empty");
  if (times.size() < 2) return MediaError("it needs a time for each frame, and one for the end");
  Timeline timeline{.tick_den = kTicksPerSecond};
  PacketIndex packets;
  Hasher identity;
  identity.Add("FrameSource").Add(fingerprint);
  for (std::int64_t frame = 0; frame < std::ssize(times); ++frame) {
    const double seconds = times[frame] - times[0];
    const std::int64_t ticks =
        std::abs(seconds) < kLongestSeconds ? std::llround(seconds * kTicksPerSecond) : -1;
    if (ticks < 0 || (frame > 0 && ticks <= timeline.ticks.back()))
      return MediaError("its times must rise, but number ", frame, " is ", times[frame]);
    identity.Add(timeline.ticks.emplace_back(ticks));
    if (frame + 1 == std::ssize(times)) break;
    timeline.keyframes.push_back(frame);
    packets.offsets.push_back(-1);
    packets.sizes.push_back(0);
    packets.timestamps.push_back(ticks);
  }
  packets.frames = packets.keys = timeline.keyframes;
  ASSIGN_OR_RETURN(const Image first, ReadSourceFrame(source, 0));
  return IndexedSegment{{.fingerprint = identity.Finish(),
                         .codec = "FrameSource",
                         .width = first.width,
                         .height = first.height,
                         .frames = std::ssize(packets.frames),
                         .duration = timeline.Time(timeline.frames())},
                        {kIndexVersion, timeline.Pack(), packets.Pack()}};
}

OpenSegment OpenFrameSource(std::shared_ptr<const FrameSource> source) {
  return OpenSegment([source = std::move(source)](const Gpu*) {
    return std::make_unique<FrameSourceReader>(source);
  });
}

}  // namespace viva
