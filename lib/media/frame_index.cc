#include "media/frame_index.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>

#include "core/packing.h"
#include "core/vectorized.h"

namespace viva {
namespace {

using Numbers = std::vector<std::int64_t>;

void PackAll(std::initializer_list<const Numbers*> lists, std::string& out) {
  for (const Numbers* list : lists) {
    Put<std::uint32_t>(out, list->size());
    PackDeltas(*list, out);
  }
}

void UnpackAll(ByteReader& in, std::initializer_list<Numbers*> lists) {
  for (Numbers* list : lists) {
    *list = UnpackDeltas(in, in.Get<std::uint32_t>());
    in.Require(!list->empty());
  }
}

// Which frames of a timeline are the rows of a table with some rate.
class SamplingRule {
 public:
  // The highest rate takes every frame, and cannot overflow.
  SamplingRule(const Timeline& timeline, double fps)
      : timeline_(timeline), fps_(std::min(fps, 1e9)) {
    // Matroska rounds times to milliseconds, which must not move a frame into another period. A
    // coarser clock counts frames, and has rounded nothing.
    const double half_tick = 0.5 * timeline.tick_num / timeline.tick_den;
    const bool is_rounded = timeline.tick_num == 1 && timeline.tick_den >= 1000;
    slack_ = timeline.samples_on_screen ? -std::min(half_tick, 0.0005)
                                        : (is_rounded ? half_tick : 0) + 1e-9;
  }

  // The period that a frame starts in or, for samples on screen, the number of those before it.
  double PeriodOf(std::size_t frame) const {
    const double periods = (timeline_.Time(frame) + slack_) * fps_;
    return timeline_.samples_on_screen ? std::max(0.0, std::ceil(periods)) : std::floor(periods);
  }
  // Whether a frame is a row, from the periods of the frame before, of itself and of the next.
  bool Takes(double before, double own, double next) const {
    return timeline_.samples_on_screen ? next > own : own > before || next > own + 1;
  }

 private:
  const Timeline& timeline_;
  double fps_;
  double slack_;
};

VIVA_VECTORIZED std::vector<std::uint32_t> SampledFrames(SamplingRule rule, std::size_t frames) {
  std::vector<std::uint32_t> sampled;
  double before = -HUGE_VAL;
  double own = rule.PeriodOf(0);
  for (std::size_t frame = 0; frame < frames; ++frame) {
    const double next = rule.PeriodOf(frame + 1);
    if (rule.Takes(before, own, next)) sampled.push_back(static_cast<std::uint32_t>(frame));
    before = std::exchange(own, next);
  }
  return sampled;
}

}  // namespace

std::vector<std::pair<std::int64_t, std::int64_t>> Timeline::Stretches() const {
  std::vector<std::pair<std::int64_t, std::int64_t>> stretches;
  std::int64_t first = 0;
  for (const auto& [begin, end] : missing) {
    if (first < begin) stretches.emplace_back(first, begin);
    first = end;
  }
  if (std::cmp_less(first, frames())) stretches.emplace_back(first, frames());
  return stretches;
}

std::int64_t Timeline::EndOfGop(std::int64_t frame) const {
  const auto next = std::ranges::upper_bound(keyframes, frame);
  return next == keyframes.end() ? static_cast<std::int64_t>(frames()) : *next;
}

double Timeline::EndBeforePause(std::size_t frame, double end) const {
  constexpr double kShortestPause = 2;  // In seconds.
  constexpr double kTimesTheUsual = 5;
  constexpr std::size_t kFramesAround = 4;
  const auto length = [&](std::size_t i) { return Time(i + 1) - Time(i); };
  for (; frame < frames() && Time(frame) < end; ++frame) {
    if (length(frame) < kShortestPause) continue;
    std::vector<double> around;
    for (std::size_t i = frame - std::min(frame, kFramesAround);
         i < frames() && i <= frame + kFramesAround; ++i)
      around.push_back(length(i));
    std::ranges::sort(around);
    const double usual = around[(around.size() - 1) / 2];
    if (length(frame) > kTimesTheUsual * usual) return std::min(end, Time(frame) + usual);
  }
  return end;
}

bool Timeline::IsSampled(std::size_t frame, double fps) const {
  const SamplingRule rule(*this, fps);
  return rule.Takes(frame == 0 ? -HUGE_VAL : rule.PeriodOf(frame - 1), rule.PeriodOf(frame),
                    rule.PeriodOf(frame + 1));
}

std::uint32_t Timeline::RowBefore(std::size_t frame, std::optional<double> fps) const {
  for (std::size_t before = frame; before-- > 0;) {
    if (!fps || IsSampled(before, *fps)) return before;
  }
  return frame;
}

std::vector<std::uint32_t> Timeline::Sample(double fps) const {
  return SampledFrames(SamplingRule(*this, fps), frames());
}

std::string Timeline::Pack() const {
  std::string out;
  Put(out, tick_num);
  Put(out, tick_den);
  PackAll({&ticks, &keyframes}, out);
  return Seal(std::move(out));
}

std::optional<Timeline> Timeline::Unpack(std::string_view sealed) {
  ByteReader in(Unseal(sealed).value_or(""));
  Timeline timeline{.tick_num = in.Get<std::int32_t>(), .tick_den = in.Get<std::int32_t>()};
  UnpackAll(in, {&timeline.ticks, &timeline.keyframes});
  return in.ok() ? std::optional(std::move(timeline)) : std::nullopt;
}

std::vector<std::uint32_t> PacketIndex::PacketsOfFrames() const {
  std::vector<std::uint32_t> packets(frames.size() - std::ranges::count(frames, kHidden));
  for (std::uint32_t packet = 0; packet < frames.size(); ++packet) {
    if (frames[packet] != kHidden) packets.at(frames[packet]) = packet;
  }
  return packets;
}

std::int64_t PacketIndex::KeyFor(std::int64_t packet) const {
  std::int64_t key = std::ranges::upper_bound(keys, packet) - keys.begin() - 1;
  while (key > 0 && frames[keys[key]] > frames[packet]) --key;
  return std::max<std::int64_t>(key, 0);
}

void PacketIndex::AddRanges(std::int64_t first, std::int64_t last,
                            std::vector<ByteRange>& ranges) const {
  // The sound between two packets costs less than a second request.
  constexpr std::int64_t kLongestGap = 128 << 10;
  for (std::int64_t packet = first; packet <= last; ++packet) {
    const ByteRange range{offsets[packet], offsets[packet] + sizes[packet]};
    if (range.begin < 0) continue;
    const bool joins = !ranges.empty() && range.begin >= ranges.back().begin &&
                       range.begin <= ranges.back().end + kLongestGap;
    if (!joins) ranges.push_back(range);
    ranges.back().end = std::max(ranges.back().end, range.end);
  }
}

std::string PacketIndex::Pack() const {
  std::string out;
  PackAll({&offsets, &sizes, &timestamps, &frames, &keys}, out);
  Put<std::int32_t>(out, stream.value_or(-1));
  PackAll({&channel_signs}, out);
  for (const Part& part : parts) {
    const Numbers place = {part.bytes.begin, part.bytes.end, part.first_packet,
                           part.stream.value_or(-1)};
    for (const std::int64_t number : place) Put(out, number);
    PackAll({&part.channel_signs}, out);
  }
  return Seal(std::move(out));
}

std::optional<PacketIndex> PacketIndex::Unpack(std::string_view sealed) {
  ByteReader in(Unseal(sealed).value_or(""));
  PacketIndex index;
  UnpackAll(in, {&index.offsets, &index.sizes, &index.timestamps, &index.frames, &index.keys});
  if (!in.at_end()) {  // An index of format 1 ends here.
    if (const auto stream = in.Get<std::int32_t>(); stream >= 0) index.stream = stream;
    index.channel_signs = UnpackDeltas(in, in.Get<std::uint32_t>());
  }
  while (in.ok() && !in.at_end()) {
    const std::int64_t least = index.parts.empty() ? 0 : index.parts.back().first_packet + 1;
    Part part{{in.Get<std::int64_t>(), in.Get<std::int64_t>()}, in.Get<std::int64_t>()};
    if (const auto stream = in.Get<std::int64_t>(); stream >= 0) part.stream = stream;
    part.channel_signs = UnpackDeltas(in, in.Get<std::uint32_t>());
    in.Require(part.first_packet >= least && part.first_packet < std::ssize(index.sizes));
    index.parts.push_back(std::move(part));
  }
  return in.ok() ? std::optional(std::move(index)) : std::nullopt;
}

std::vector<ByteRange> RangesOfHeader(const PacketIndex& index, std::int64_t size) {
  // FFmpeg looks at a quarter of a second.
  constexpr std::int64_t kPacketsProbed = 12;
  // A longer tail after the last frame is sound, and not the container's index.
  constexpr std::int64_t kLongestIndex = 32 << 20;
  std::vector<ByteRange> ranges{{0, std::clamp<std::int64_t>(index.offsets[0], 1, kLongestIndex)}};
  index.AddRanges(0, std::min(kPacketsProbed, std::ssize(index.sizes)) - 1, ranges);
  const std::int64_t end = index.offsets.back() + index.sizes.back();
  if (index.offsets.back() >= 0 && size - end <= kLongestIndex) ranges.push_back({end, size});
  return ranges;
}

std::vector<ByteRange> RangesOfFrames(const PacketIndex& index,
                                      std::span<const std::uint32_t> packet_of,
                                      std::span<const std::uint32_t> frames) {
  std::map<std::int64_t, std::int64_t> last_from;  // By the packet that decoding starts at.
  for (const std::uint32_t frame : frames) {
    const std::int64_t packet = packet_of[frame];
    std::int64_t& last = last_from[index.keys[index.KeyFor(packet)]];
    last = std::max(last, packet);
  }
  std::vector<ByteRange> ranges;
  for (const auto& [first, last] : last_from) index.AddRanges(first, last, ranges);
  return ranges;
}

}  // namespace viva
