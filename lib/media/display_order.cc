#include "media/display_order.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace viva {
namespace {

using Packets = std::vector<ScannedPacket>;
using Order = std::vector<std::size_t>;

constexpr std::int64_t kUnknown = AV_NOPTS_VALUE;

// Makes nonsense unknown, so that no later sum can overflow, and fills in durations.
void Sanitize(const Demuxer& demuxer, Packets& packets) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 60;
  AVStream& stream = demuxer.stream();
  AVRational rate = av_guess_frame_rate(&demuxer.format(), &stream, nullptr);
  if (rate.num <= 0 || rate.den <= 0) rate = {25, 1};
  const std::int64_t longest = std::numeric_limits<std::int32_t>::max();
  const auto usual =
      std::clamp<std::int64_t>(av_rescale_q(1, av_inv_q(rate), stream.time_base), 1, longest);
  for (ScannedPacket& packet : packets) {
    for (std::int64_t* time : {&packet.pts, &packet.dts}) {
      if (*time < -kLargest || *time > kLargest) *time = kUnknown;
    }
    if (packet.duration <= 0 || packet.duration > longest) packet.duration = usual;
  }
}

// A broadcast's clock restarts where recordings were joined. Players carry on, and so do we.
void BridgeClockJumps(AVRational time_base, Packets& packets) {
  const std::int64_t longest_pause = av_rescale_q(10, {1, 1}, time_base);
  std::int64_t shift = 0;
  std::int64_t previous = kUnknown;
  std::int64_t end = kUnknown;
  for (ScannedPacket& packet : packets) {
    if (packet.dts != kUnknown) {
      const bool jumps = end != kUnknown && previous != kUnknown &&
                         (packet.dts < previous || packet.dts - previous > longest_pause);
      if (jumps) shift = end - std::max(packet.pts, packet.dts);
      previous = packet.dts;
    }
    packet.clock_shift = shift;
    if (packet.pts == kUnknown) continue;
    packet.pts += shift;
    end = std::max(end, packet.pts + packet.duration);
  }
}

// H.264 and HEVC count their pictures, from 0 again at each IDR frame.
void SortByPictureCount(const Packets& packets, Order& order) {
  std::vector<std::pair<int, int>> places(packets.size());
  int restarts = 0;
  int highest = 0;
  for (const std::size_t i : order) {
    const int count = packets[i].picture_order;
    const bool restart = packets[i].is_key && count <= highest;
    highest = restart ? count : std::max(highest, count);
    places[i] = {restarts += restart, count};
  }
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return places[i]; });
}

// In older codecs, B-frames are shown before the frame that they follow in the file.
void MoveBFramesAhead(const Packets& packets, Order& order) {
  for (std::size_t i = 1; i < order.size(); ++i) {
    if (packets[order[i]].is_b_frame && !packets[order[i - 1]].is_b_frame)
      std::swap(order[i - 1], order[i]);
  }
}

}  // namespace

std::vector<ShownFrame> DisplayOrder(const Demuxer& demuxer, Packets& packets) {
  Sanitize(demuxer, packets);
  const AVStream& stream = demuxer.stream();
  if (demuxer.format().iformat->flags & AVFMT_TS_DISCONT)
    BridgeClockJumps(stream.time_base, packets);

  // Nothing before the first keyframe can be decoded. A stream that marks none starts at once.
  const auto first_key = std::ranges::find_if(packets, &ScannedPacket::is_key);
  Order in_file;
  for (std::size_t i = first_key == packets.end() ? 0 : first_key - packets.begin();
       i < packets.size(); ++i) {
    if (packets[i].is_shown) in_file.push_back(i);
  }
  const auto pts = [&](std::size_t i) { return packets[i].pts; };
  const bool all_timed = std::ranges::count(in_file, kUnknown, pts) == 0;
  // Some containers number packets as they lie in the file, whatever order they are shown in.
  const bool is_avi = std::string_view(demuxer.format().iformat->name) == "avi";
  const bool times_follow_file = is_avi || (all_timed && std::ranges::is_sorted(in_file, {}, pts));

  Order order = in_file;
  const AVCodecID codec = stream.codecpar->codec_id;
  if (all_timed && !times_follow_file) {
    std::ranges::stable_sort(order, {}, pts);
  } else if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC) {
    MoveBFramesAhead(packets, order);
  } else if (std::ranges::any_of(packets, &ScannedPacket::is_b_frame)) {
    SortByPictureCount(packets, order);
  }

  std::vector<ShownFrame> frames;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const ScannedPacket& clock = packets[times_follow_file ? in_file[rank] : order[rank]];
    frames.push_back({order[rank], is_avi ? clock.dts : clock.pts, clock.duration});
  }
  // A frame without a time follows straight on the one before it, or runs up to the one after it.
  const auto timed =
      std::ranges::find_if(frames, [](const auto& frame) { return frame.time != kUnknown; });
  if (!frames.empty() && timed != frames.begin()) {
    frames[0].time =
        timed == frames.end() ? 0 : timed->time - (timed - frames.begin()) * frames[0].duration;
  }
  for (std::size_t i = 1; i < frames.size(); ++i) {
    const ShownFrame& before = frames[i - 1];
    if (frames[i].time < before.time) frames[i].time = before.time + before.duration;
  }
  return frames;
}

}  // namespace viva
