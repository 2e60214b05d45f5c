#include "media/clock/capture.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "core/status.h"
#include "media/clock/clock_spans.h"
#include "media/clock/container_tags.h"
#include "media/clock/maker_tags.h"
#include "media/clock/photo_tags.h"

namespace viva {
namespace {

// What a file's packets tell of its clock.
struct Playback {
  double duration = 0;   // Of the recording, which is longer than a file that was cut off.
  double usual_fps = 0;  // By the median frame. Sound has neither rate.
  double mean_fps = 0;
  bool has_sound = false;
  Capture stamped;  // From the stamps in the frames.
};

double UsualFps(const Timeline& timeline) {
  std::vector<double> lengths;
  for (std::size_t i = 0; i < timeline.frames(); ++i)
    lengths.push_back(timeline.Time(i + 1) - timeline.Time(i));
  const auto middle = lengths.begin() + std::ssize(lengths) / 2;
  std::ranges::nth_element(lengths, middle);
  return 1 / *middle;
}

// The readings of the container's own clock, wherever DisplayOrder has bridged a jump in it.
std::vector<ClockReading> ContainerReadings(const AVStream& stream, const PacketScan& scan,
                                            std::span<const ShownFrame> frames,
                                            const Timeline& timeline) {
  constexpr double kLongestPauseOverWrap = 3600;
  const double tick = av_q2d(stream.time_base);
  const double period = std::ldexp(tick, stream.pts_wrap_bits);
  const auto shift = [&](std::size_t i) {
    return static_cast<double>(scan.packets[frames[i].packet].clock_shift) * tick;
  };
  const auto clock = [&](std::size_t i) {
    return static_cast<double>(frames[i].time) * tick - shift(i);
  };
  std::vector<ClockReading> readings = {{}};
  double lead = 0;
  for (std::size_t i = 1; i < frames.size(); ++i) {
    const double jump = shift(i - 1) - shift(i);
    // FFmpeg takes a clock that starts again for one that has overflowed, and adds a whole period.
    const bool wraps = std::floor(clock(i) / period) != std::floor(clock(i - 1) / period);
    if (jump == 0 || (wraps && std::abs(jump) > kLongestPauseOverWrap)) continue;
    lead += jump;
    readings.push_back({timeline.Time(i), timeline.Time(i) + lead});
  }
  return readings;
}

// The start, the pauses and the camera, as far as the frames themselves give them.
Capture StampedCapture(const Demuxer& demuxer, const PacketScan& scan,
                       std::span<const ShownFrame> frames, const Timeline& timeline) {
  const AVStream& stream = demuxer.stream();
  Capture capture = scan.stamps.camera;
  // FFmpeg gives a DAV frame its stamp as its time.
  if (std::string_view(demuxer.format().iformat->name) == "dhav") {
    const std::int64_t ticks = frames[0].time - scan.packets[frames[0].packet].clock_shift;
    OfferStart(DateOf(absl::FromUnixMicros(av::Microseconds(ticks, stream.time_base)), true),
               time_source::kFrameStamp, capture);
  }
  const std::vector<FrameStamps::Stamp>& stamps = scan.stamps.stamps;
  std::vector<ClockReading> readings;
  for (std::size_t i = 0; i < frames.size() && !stamps.empty(); ++i) {
    const auto stamp =
        std::ranges::lower_bound(stamps, frames[i].packet, {}, &FrameStamps::Stamp::packet);
    if (stamp == stamps.end() || stamp->packet != frames[i].packet) continue;
    const auto& [time, is_local] = stamp->date;
    // A stamp is cut to the second, so what comes before it is too.
    OfferStart(WrittenDate{time - absl::Seconds(std::floor(timeline.Time(i))), is_local},
               time_source::kFrameStamp, capture);
    readings.push_back({timeline.Time(i), absl::ToDoubleSeconds(time - stamps[0].date.time)});
  }
  if (readings.size() < 2) readings = ContainerReadings(stream, scan, frames, timeline);
  capture.clock = FindPauses(readings);
  return capture;
}

// Android gives the rate that was asked of the camera. Dim light may halve that, and a copy may
// have been stored at another, so a difference between everyday rates is no change of speed by
// itself.
std::optional<double> AndroidRate(std::optional<double> captured, const Playback& playback) {
  constexpr double kLeastFactor = 1.9;
  if (!captured || playback.usual_fps == 0) return std::nullopt;
  const bool is_slow_motion =
      *captured > kLeastFactor * playback.usual_fps && *captured > (playback.has_sound ? 65 : 31);
  const bool is_time_lapse =
      *captured * kLeastFactor < playback.usual_fps && *captured < (playback.has_sound ? 10 : 23);
  if (!is_slow_motion && !is_time_lapse) return std::nullopt;
  return playback.mean_fps / *captured;
}

// A camera that knows its zone writes UTC in the header, and the same moment locally elsewhere.
std::optional<WrittenDate> CameraDate(const Capture& camera, std::optional<WrittenDate> created) {
  if (!camera.start) return std::nullopt;
  const WrittenDate date{*camera.start, camera.is_local};
  if (!created || created->is_local) return date;
  const auto offset = OffsetBetween(date.time, created->time, absl::Seconds(3));
  return offset == absl::ZeroDuration() ? date : WithOffset(date, offset);
}

absl::StatusOr<Capture> CaptureOf(const ByteSource& source, const AVFormatContext& format,
                                  const AVStream& stream, const Playback& playback) {
  MetadataReader reader(source);
  const FilePart file(reader);
  const ContainerTags tags(file, format, stream);
  const bool has_boxes = std::string_view(format.iformat->name).starts_with("mov,");
  const MakerTags maker = has_boxes ? ReadMakerTags(file) : MakerTags();

  Capture capture;
  RETURN_IF_ERROR(ReadPhotoTags(reader, capture));
  for (const Capture* camera : {&maker.capture, &playback.stamped}) {
    if (camera->latitude) OfferPlace(*camera->latitude, camera->longitude.value(), capture);
    OfferDevice("", camera->device, capture);
  }
  tags.OfferPlaceAndDevice(capture);
  capture.timecode = tags.Timecode();

  double rate = maker.rate.value_or(AndroidRate(tags.CaptureRate(), playback).value_or(1));
  if (!(rate > 1e-4 && rate < 1e6) || std::abs(rate - 1) < 0.01) rate = 1;
  capture.clock = rate == 1 ? playback.stamped.clock : std::vector{ClockSpan{.rate = rate}};

  std::optional<WrittenDate> created = tags.CreationTime();
  OfferStart(CameraDate(playback.stamped, created), playback.stamped.source, capture);
  // Tools that add a date to an Android clip copy it from the header, where it is the end.
  const auto unless_end = [&](std::optional<WrittenDate> date) {
    const bool is_end = date && created && date->time == created->time && tags.IsStampedAtEnd();
    return is_end ? std::nullopt : date;
  };
  OfferStart(unless_end(tags.CreationDate()), time_source::kCreationDate, capture);
  OfferStart(CameraDate(maker.capture, created), maker.capture.source, capture);
  OfferStart(unless_end(tags.DateTag()), time_source::kDateTag, capture);
  if (created && tags.IsStampedAtEnd()) {
    const absl::Time start = created->time - absl::Seconds(playback.duration * rate);
    OfferStart(DateOf(start, created->is_local), time_source::kEndTime, capture);
  } else if (created) {
    created->is_local |= !maker.knows_zone && tags.HasLocalCreationTime(capture.device);
    OfferStart(created, time_source::kCreationTime, capture);
  }
  RETURN_IF_ERROR(reader.status());
  return capture;
}

}  // namespace

absl::StatusOr<Capture> CaptureOfVideo(const ByteSource& source, const Demuxer& demuxer,
                                       const PacketScan& scan, std::span<const ShownFrame> frames,
                                       const Timeline& timeline) {
  const double duration = timeline.Time(frames.size());
  const AVStream& stream = demuxer.stream();
  const double stated = static_cast<double>(stream.duration) * av_q2d(stream.time_base);
  return CaptureOf(source, demuxer.format(), stream,
                   {.duration = scan.damage.empty() ? duration : std::max(duration, stated),
                    .usual_fps = UsualFps(timeline),
                    .mean_fps = static_cast<double>(frames.size()) / duration,
                    .has_sound = !scan.sound.empty(),
                    .stamped = StampedCapture(demuxer, scan, frames, timeline)});
}

absl::StatusOr<Capture> CaptureOfSound(const ByteSource& source, const AVFormatContext& format,
                                       const AVStream& sound, double duration) {
  return CaptureOf(source, format, sound, {.duration = duration, .has_sound = true});
}

absl::StatusOr<Capture> CaptureOfPhoto(const ByteSource& source) {
  MetadataReader reader(source);
  Capture capture;
  RETURN_IF_ERROR(ReadPhotoTags(reader, capture));
  return capture;
}

}  // namespace viva
