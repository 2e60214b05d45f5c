#pragma once

#include <optional>
#include <string_view>

#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "core/segment.h"

// Dates as cameras and recorders write them.

namespace viva {

struct WrittenDate {
  absl::Time time;
  bool is_local = true;  // As in Capture.
};

// The values of Capture::source and Video::start_source, which videos(t) shows.
namespace time_source {
inline constexpr std::string_view kChapter = "chapter";
inline constexpr std::string_view kCreationDate = "creation_date";
inline constexpr std::string_view kCreationTime = "creation_time";
inline constexpr std::string_view kDateTag = "date_tag";
inline constexpr std::string_view kEndTime = "end_time";
inline constexpr std::string_view kExif = "exif";
inline constexpr std::string_view kExifModified = "exif_modified";
inline constexpr std::string_view kFileName = "file_name";
inline constexpr std::string_view kFileTime = "file_time";
inline constexpr std::string_view kFrameStamp = "frame_stamp";
inline constexpr std::string_view kMakerDate = "maker_date";
inline constexpr std::string_view kTimecode = "timecode";
inline constexpr std::string_view kXmp = "xmp";
}  // namespace time_source

// A local time. None if a field is out of range, or if it is what a clock shows that was never set.
std::optional<WrittenDate> DateOf(int year, int month, int day, int hour, int minute, int second);
std::optional<WrittenDate> DateOf(absl::Time time, bool is_local);

// ISO 8601, or the forms of EXIF, asctime and e-mail. A day without its time gives none.
std::optional<WrittenDate> ParseDate(std::string_view text);
// "Z", "+02", "+0200" or "+02:00".
std::optional<absl::Duration> ParseOffset(std::string_view text);
// "25" is a quarter of a second.
absl::Duration ParseFraction(std::string_view digits);

// The date as an instant, if it is local and there is an offset from UTC.
WrittenDate WithOffset(WrittenDate date, std::optional<absl::Duration> offset);
// The offset of a time zone, if the two times are that far apart, give or take `tolerance`.
std::optional<absl::Duration> OffsetBetween(absl::Time local, absl::Time utc,
                                            absl::Duration tolerance);

// These three set what `capture` does not have yet, so callers try the best source first.
void OfferStart(std::optional<WrittenDate> date, std::string_view source, Capture& capture);
void OfferPlace(double latitude, double longitude, Capture& capture);
void OfferDevice(std::string_view make, std::string_view model, Capture& capture);

}  // namespace viva
