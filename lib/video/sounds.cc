#include "video/sounds.h"

#include <algorithm>

namespace viva {
namespace {

constexpr int kPageSeconds = 30;
constexpr std::int64_t kPageSamples = std::int64_t{kPageSeconds} * Audio::kRate;
// The most pages that one interval of audio() can span.
constexpr std::size_t kPagesPerInterval = 5;

}  // namespace

Sounds::Sounds(const Catalog& catalog, VideoSource video_source, QueryMetrics* metrics,
               std::size_t threads)
    : catalog_(catalog),
      video_source_(std::move(video_source)),
      metrics_(metrics),
      pages_(kPagesPerInterval + threads) {}

absl::StatusOr<Audio> Sounds::Read(AudioRef interval) {
  const Video& video = *catalog_.FindVideo(interval.video_id);
  const std::int64_t end = interval.start + interval.length;
  Audio audio{std::vector<float>(interval.length)};
  for (std::int64_t next = std::max<std::int64_t>(interval.start, 0); next < end;) {
    const std::int64_t page = next / kPageSamples;
    ASSIGN_OR_RETURN(const auto samples, pages_.Get({video.segment.id, page}, [&] {
      return ReadSound(video, page * kPageSeconds, kPageSeconds, video_source_, metrics_);
    }));
    const std::int64_t count = std::min(end, (page + 1) * kPageSamples) - next;
    std::copy_n(samples->data() + next % kPageSamples, count,
                audio.samples.data() + (next - interval.start));
    next += count;
  }
  return audio;
}

}  // namespace viva
