#include "media/player_clock.h"

#include <algorithm>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/images/image_files.h"
#include "media/tracks/byte_window.h"

namespace viva {

absl::StatusOr<double> PlayerTimeOfFirstFrame(std::shared_ptr<const ByteSource> source,
                                              const PacketIndex& index) {
  if (IsOfImageFile(index)) return 0;
  std::optional<int> stream = index.stream;
  if (!index.parts.empty()) {
    source = std::make_shared<ByteWindow>(std::move(source), index.parts[0].bytes);
    stream = index.parts[0].stream;
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> demuxer,
                   Demuxer::Open(std::move(source), Demuxer::Track::kPicture, stream));
  if (!demuxer->has_picture()) return 0;
  AVFormatContext& format = demuxer->format();
  const std::int64_t shown =
      index.timestamps.at(std::ranges::find(index.frames, 0) - index.frames.begin());
  // A short probe of Matroska finds no start where only pictures come first.
  if (const av::Ptr<AVPacket> first = av::Own(av_packet_alloc());
      format.start_time == AV_NOPTS_VALUE && av_read_frame(&format, first.get()) >= 0 &&
      first->pts != AV_NOPTS_VALUE) {
    format.start_time =
        av::Microseconds(first->pts, format.streams[first->stream_index]->time_base);
  }
  if (shown == AV_NOPTS_VALUE || format.start_time == AV_NOPTS_VALUE) return 0;
  // What lies before zero is an encoder's delay, unless the clock is a broadcast's, which wraps.
  const bool wraps = (format.iformat->flags & AVFMT_TS_DISCONT) != 0;
  const std::int64_t start =
      wraps ? format.start_time : std::max<std::int64_t>(format.start_time, 0);
  const std::int64_t lead = av::Microseconds(shown, demuxer->stream().time_base) - start;
  return std::max(0.0, static_cast<double>(lead) / AV_TIME_BASE);
}

}  // namespace viva
