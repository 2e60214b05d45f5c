#include "media/tracks/joined_index.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/sound_rows.h"
#include "core/status.h"
#include "media/ffmpeg.h"

namespace viva {
namespace {

AVRational TickOf(const Timeline& timeline) { return {timeline.tick_num, timeline.tick_den}; }

// A tick that counts the times of all parts exactly, or else a microsecond.
AVRational CommonTick(std::span<const Timeline> timelines) {
  AVRational tick = TickOf(timelines[0]);
  for (const Timeline& timeline : timelines)
    tick = av_gcd_q(tick, TickOf(timeline), std::numeric_limits<int>::max(), AV_TIME_BASE_Q);
  return tick;
}

constexpr double kLongestGap = 10;  // Seconds. A longer one is a pause; see DisplayOrder.

// Where a part's clock carries on from that of the one before, as in the segments of one stream,
// this gives how much later it starts, in microseconds.
std::optional<std::int64_t> DistanceOnOneClock(const IndexedPart& before, const Timeline& timeline,
                                               const IndexedPart& part) {
  const std::int64_t distance = part.origin - before.origin;
  const double seconds = static_cast<double>(distance) / AV_TIME_BASE;
  const bool carries_on = seconds > timeline.Time(timeline.frames() - 1) &&
                          seconds <= timeline.Time(timeline.frames()) + kLongestGap;
  return carries_on ? std::optional(distance) : std::nullopt;
}

// Appends the first `count` packets of a part, with `frames` as they are.
void AppendPart(const PacketIndex& part, std::int64_t count, ByteRange bytes, PacketIndex& whole) {
  const std::int64_t first = std::ssize(whole.sizes);
  if (count == 0) return;
  whole.parts.push_back({bytes, first, part.stream, part.channel_signs});
  for (const std::int64_t key : part.keys) {
    if (key < count) whole.keys.push_back(first + key);
  }
  for (std::int64_t i = 0; i < count; ++i) {
    whole.offsets.push_back(part.offsets[i] < 0 ? -1 : bytes.begin + part.offsets[i]);
    whole.sizes.push_back(part.sizes[i]);
    whole.timestamps.push_back(part.timestamps[i]);
    whole.frames.push_back(part.frames[i]);
  }
}

// The seconds by which the container's clock leaps ahead between two parts, if that is a pause.
double PauseBetween(const IndexedPart& before, const IndexedPart& part) {
  const Segment& segment = before.indexed.segment;
  const std::vector<ClockSpan>& clock = segment.capture.clock;
  const double paused = clock.empty() ? 0 : clock.back().elapsed - clock.back().time;
  const double gap =
      static_cast<double>(part.origin - before.origin) / AV_TIME_BASE - segment.duration - paused;
  return gap > kLongestGap ? gap : 0;
}

// Adds what a part says of its recording. It starts at the `time` of `start`, after a `pause` that
// counts unless the parts give their own times.
void AppendCapture(const Capture& part, double start, double pause, Capture& whole) {
  const ClockSpan last = whole.clock.empty() ? ClockSpan() : whole.clock.back();
  const double running_on = last.elapsed + (start - last.time) * last.rate;
  double elapsed = running_on + pause;
  // Containers give whole seconds, so a smaller difference is no pause.
  if (part.start && whole.start && part.is_local == whole.is_local) {
    const double stated = absl::ToDoubleSeconds(*part.start - *whole.start);
    if (stated != 0) elapsed = stated >= running_on + 1 ? stated : running_on;
  }
  const bool starts_with_span = !part.clock.empty() && part.clock[0].time <= 0;
  if (!starts_with_span && (elapsed != running_on || last.rate != 1))
    whole.clock.push_back({start, elapsed});
  for (const ClockSpan& span : part.clock)
    whole.clock.push_back({start + span.time, elapsed + span.elapsed, span.rate});
}

// Adds all that is not in the index, for a part after the first.
void AppendDescription(const IndexedSegment& part, double start, double pause,
                       IndexedSegment& whole) {
  AppendCapture(part.segment.capture, start, pause, whole.segment.capture);
  if (whole.segment.damage.empty()) whole.segment.damage = part.segment.damage;
  for (const std::string& warning : part.segment.warnings) {
    if (std::ranges::count(whole.segment.warnings, warning) == 0)
      whole.segment.warnings.push_back(warning);
  }
  const std::int64_t shift = std::llround(start * 1000);
  for (const Cue& cue : part.subtitles)
    whole.subtitles.push_back({cue.start + shift, cue.end + shift, cue.text});
}

}  // namespace

absl::StatusOr<IndexedSegment> JoinParts(std::span<const IndexedPart> parts) {
  const auto too_long = [] { return MediaError("it is too long to index"); };
  std::vector<Timeline> timelines;
  for (const IndexedPart& part : parts) {
    std::optional<Timeline> timeline = Timeline::Unpack(part.indexed.index.timeline);
    if (!timeline) return too_long();
    timelines.push_back(*std::move(timeline));
  }
  const AVRational tick = CommonTick(timelines);

  IndexedSegment whole{parts[0].indexed.segment, {}, parts[0].indexed.subtitles};
  Timeline timeline{.tick_num = tick.num, .tick_den = tick.den};
  PacketIndex packets;
  PacketIndex sound;
  std::int64_t start = 0;  // Of the part, in ticks.
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const auto& [indexed, bytes, origin] = parts[i];
    const Timeline& own = timelines[i];
    const bool is_last = i + 1 == parts.size();
    const std::optional<std::int64_t> distance =
        is_last ? std::nullopt : DistanceOnOneClock(parts[i], own, parts[i + 1]);
    const std::int64_t length = av_rescale_q(own.ticks.back(), TickOf(own), tick);
    if (length < 0 || length > av::kLatest - start) return too_long();

    const std::int64_t first_frame = std::ssize(timeline.ticks);
    for (const std::int64_t keyframe : own.keyframes)
      timeline.keyframes.push_back(first_frame + keyframe);
    for (std::size_t frame = 0; frame < own.frames(); ++frame)
      timeline.ticks.push_back(start + av_rescale_q(own.ticks[frame], TickOf(own), tick));
    std::optional<PacketIndex> picture = PacketIndex::Unpack(indexed.index.packets);
    if (!picture) return too_long();
    for (std::int64_t& frame : picture->frames)
      frame += frame == PacketIndex::kHidden ? 0 : first_frame;
    AppendPart(*picture, std::ssize(picture->sizes), bytes, packets);

    if (std::optional<PacketIndex> heard = PacketIndex::Unpack(indexed.index.sound)) {
      // Sound that outlasts its part's picture would lie over that of the next part.
      const std::int64_t end = av::Microseconds(length, tick);
      std::int64_t count = std::ssize(heard->sizes);
      while (!is_last && !distance && count > 0 && heard->frames[count - 1] >= end) --count;
      for (std::int64_t& time : heard->frames) time += av::Microseconds(start, tick);
      AppendPart(*heard, count, bytes, sound);
    }
    if (i > 0) {
      AppendDescription(indexed, timeline.Time(first_frame), PauseBetween(parts[i - 1], parts[i]),
                        whole);
    }
    start += distance ? av_rescale_q(*distance, AV_TIME_BASE_Q, tick) : length;
  }
  timeline.ticks.push_back(start);

  std::ranges::stable_sort(whole.subtitles, {}, &Cue::start);
  whole.segment.frames = static_cast<std::int64_t>(timeline.frames());
  whole.segment.duration = timeline.Time(timeline.frames());
  if (!whole.segment.has_picture())
    whole.segment.frames = FramesOfSound(whole.segment.duration, kDefaultSoundFps);
  whole.segment.has_sound = !sound.parts.empty();
  whole.index = {kIndexVersion, timeline.Pack(), packets.Pack(),
                 whole.segment.has_sound ? sound.Pack() : ""};
  return whole;
}

PacketIndex IndexOfPart(const PacketIndex& whole, std::size_t part) {
  const auto& [bytes, first, stream, channel_signs] = whole.parts[part];
  const std::int64_t end =
      part + 1 < whole.parts.size() ? whole.parts[part + 1].first_packet : std::ssize(whole.sizes);
  PacketIndex index{.stream = stream, .channel_signs = channel_signs};
  for (const auto list : {&PacketIndex::offsets, &PacketIndex::sizes, &PacketIndex::timestamps,
                          &PacketIndex::frames}) {
    (index.*list).assign((whole.*list).begin() + first, (whole.*list).begin() + end);
  }
  for (std::int64_t& offset : index.offsets) offset -= offset < 0 ? 0 : bytes.begin;
  for (auto key = std::ranges::lower_bound(whole.keys, first);
       key != whole.keys.end() && *key < end; ++key) {
    index.keys.push_back(*key - first);
  }
  return index;
}

}  // namespace viva
