#include "exec/sounds.h"

#include <algorithm>

namespace viva {
namespace {

constexpr int kPageSeconds = 30;
constexpr std::int64_t kPageSamples = std::int64_t{kPageSeconds} * Audio::kRate;
// The most that audio() can span.
constexpr std::size_t kPagesOfAStretch = 5;

}  // namespace

Sounds::Sounds(const Catalog& catalog, Archive archive, Tally* tally, std::size_t threads)
    : catalog_(catalog),
      archive_(std::move(archive)),
      tally_(tally),
      pages_(kPagesOfAStretch + threads) {}

absl::StatusOr<Audio> Sounds::Read(AudioRef stretch) {
  const Video& video = *catalog_.FindVideo(stretch.video_id);
  const std::int64_t end = stretch.start + stretch.length;
  Audio audio{std::vector<float>(stretch.length)};
  for (std::int64_t next = std::max<std::int64_t>(stretch.start, 0); next < end;) {
    const std::int64_t page = next / kPageSamples;
    ASSIGN_OR_RETURN(const auto samples, pages_.Get({video.segment.id, page}, [&] {
      return ReadSound(video, page * kPageSeconds, kPageSeconds, archive_, tally_);
    }));
    const std::int64_t count = std::min(end, (page + 1) * kPageSamples) - next;
    std::copy_n(samples->data() + next % kPageSamples, count,
                audio.samples.data() + (next - stretch.start));
    next += count;
  }
  return audio;
}

}  // namespace viva
