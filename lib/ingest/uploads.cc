#include "ingest/uploads.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/status.h"
#include "media/clock/dates.h"

namespace viva {
namespace {

// A file that was cut off for good must give its last frames too.
constexpr absl::Duration kLongestHold = absl::Minutes(10);
// No codec shows a frame further than this from its place in the file.
constexpr std::int64_t kMostReordered = 16;

// Compares packets where it can, since some writers reserve the file's whole size first, and others
// complete its header last.
absl::StatusOr<bool> BeginAlike(const Video& earlier, const Video& video,
                                const VideoSource& video_source) {
  // Opening the earlier state compares its bytes with the start of the file.
  const auto has_same_bytes = [&] {
    Video moved = earlier;
    moved.source = video.source;
    moved.query_address = video.query_address;
    return OpenBytes(moved, video_source).ok();
  };
  // A missing index would be made again from the file, which fails if it has changed.
  ASSIGN_OR_RETURN(const PacketIndex before, LoadPackets(earlier, video_source));
  ASSIGN_OR_RETURN(const PacketIndex now, LoadPackets(video, video_source));
  // The last packet of the shorter may be incomplete.
  const std::size_t count =
      std::max<std::size_t>(std::min(before.sizes.size(), now.sizes.size()), 1) - 1;
  const std::span sizes = std::span(before.sizes).first(count);
  if (!std::ranges::equal(sizes, std::span(now.sizes).first(count))) return false;
  // Sizes say nothing of the content of raw video, nor of a picture that stands still.
  std::vector<std::int64_t> distinct(sizes.begin(), sizes.end());
  std::ranges::sort(distinct);
  return std::ranges::unique(distinct).begin() - distinct.begin() >= 8 || has_same_bytes();
}

// The size of the file's MPEG-TS packets, or 0 if it is in another format.
absl::StatusOr<std::int64_t> TransportPacketSize(const ByteSource& source) {
  constexpr char kSync = 0x47;
  std::array<char, 400> head{};
  RETURN_IF_ERROR(source.Read(0, head).status());
  if (head[0] == kSync && head[188] == kSync && head[376] == kSync) return 188;
  return head[4] == kSync && head[196] == kSync && head[388] == kSync ? 192 : 0;
}

// B-frames follow in the file the frame that they are shown before, so a cut may leave a gap among
// the last frames. Returns the frame before the first such gap, or else the number of frames.
std::int64_t FrameBeforeGap(const Timeline& timeline, const PacketIndex& index) {
  const auto frames = static_cast<std::int64_t>(timeline.frames());
  if (frames < 3 || std::ranges::is_sorted(index.PacketsOfFrames())) return frames;
  std::vector<std::int64_t> steps;
  for (std::int64_t i = 1; i < frames; ++i)
    steps.push_back(timeline.ticks[i] - timeline.ticks[i - 1]);
  const auto median = steps.begin() + (std::ssize(steps) - 1) / 2;
  std::ranges::nth_element(steps, median);
  for (std::int64_t i = std::max<std::int64_t>(frames - kMostReordered, 1); i < frames; ++i) {
    if (2 * (timeline.ticks[i] - timeline.ticks[i - 1]) > 3 * *median) return i - 1;
  }
  return frames;
}

// How many frames will keep their numbers and pixels if the file grows.
absl::StatusOr<std::int64_t> FinalFrames(const Video& video, const VideoSource& video_source) {
  ASSIGN_OR_RETURN(const auto source, OpenBytes(video, video_source));
  ASSIGN_OR_RETURN(const std::int64_t packet_size, TransportPacketSize(*source));
  // Other containers show it when they are cut off. MPEG-TS and images have no length to go by.
  const bool has_no_length = packet_size != 0 || video.segment.frames == 1;
  if (!has_no_length && video.segment.damage.empty()) return video.segment.frames;
  ASSIGN_OR_RETURN(const PacketIndex index, LoadPackets(video, video_source));
  ASSIGN_OR_RETURN(const Timeline timeline, LoadTimeline(video, video_source));
  const std::int64_t before_gap = FrameBeforeGap(timeline, index);
  const std::int64_t last = index.frames.back();
  if (!has_no_length || last < 0 || last >= before_gap) return before_gap;
  if (packet_size != 0 && video.stamp.size % packet_size != 0) return last;
  ASSIGN_OR_RETURN(const auto reader, OpenFrameReader(video, video_source));
  reader->Plan({static_cast<std::uint32_t>(last)});
  ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, reader->Next());
  return decoded.damaged ? last : before_gap;
}

}  // namespace

const Video* ExamineUpload(Video& video, const Video* at_path, const Table* table,
                           const VideoSource& video_source) {
  if (video.recording || (at_path && at_path->segment.id == video.segment.id)) return nullptr;
  Upload& upload = video.upload.emplace();
  if (const std::int64_t frames = video.segment.frames; video.segment.has_picture()) {
    upload.held_frames = frames - FinalFrames(video, video_source).value_or(frames);
    if (upload.held_frames > 0) upload.held_until = absl::Now() + kLongestHold;
  }
  const auto is_earlier_state = [&](const Video& other) {
    return other.segment.id != video.segment.id && other.segment.track == video.segment.track &&
           BeginAlike(other, video, video_source).value_or(false);
  };
  if (at_path) return is_earlier_state(*at_path) ? at_path : nullptr;
  if (!table) return nullptr;
  // An upload may have had a temporary name.
  for (const Video& other : table->videos) {
    if (other.upload && other.stamp.inode == video.stamp.inode && !StampOf(other.Address()) &&
        is_earlier_state(other))
      return &other;
  }
  return nullptr;
}

void ContinueUpload(const Video& earlier, Video& video) {
  video.arrival = earlier.arrival;
  video.samples_on_screen = earlier.samples_on_screen;
  // A start that is reckoned from the time of writing would move with each stall. Any other is
  // better known now, with more of the file and its final name.
  if (earlier.start && (!video.start || video.start_source == time_source::kFileTime))
    std::tie(video.start, video.start_source) = std::tie(earlier.start, earlier.start_source);
  std::vector<Upload::Step> steps;
  if (earlier.upload) steps = earlier.upload->steps;
  // An upload that starts over is shorter for a while.
  const std::int64_t most = steps.empty() ? 0 : steps.back().frames_before;
  steps.push_back({.frames_before = std::max(most, earlier.segment.frames)});
  if (!video.upload) video.upload.emplace();
  video.upload->steps = std::move(steps);
}

}  // namespace viva
