#include "media/clock/container_tags.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

extern "C" {
#include <libavutil/timecode.h>
}

namespace viva {
namespace {

constexpr std::uint64_t kHeaderBytes = 32 << 10;

std::string_view TagIn(const AVDictionary* tags, const char* name) {
  const AVDictionaryEntry* tag = av_dict_get(tags, name, nullptr, 0);
  return tag ? tag->value : "";
}

// FFmpeg knows only two of the forms that cameras give this chunk.
std::optional<WrittenDate> AviDate(const FilePart& file) {
  const std::string head = file.Bytes(0, kHeaderBytes);
  const std::size_t at = head.find("IDIT");
  if (at == std::string::npos || at > head.find("movi")) return std::nullopt;
  return ParseDate(file.Bytes(at + 8, file.Number(at + 4, 4, false)));
}

// FFmpeg passes over the date in the object of file properties. It counts 100 ns from 1601.
std::optional<WrittenDate> AsfDate(const FilePart& file) {
  constexpr std::string_view kPropertiesGuid = "\xa1\xdc\xab\x8c\x47\xa9\xcf\x11";
  constexpr std::uint64_t kFirstObject = 30, kObjectHead = 24, kDateOffset = 48;
  FilePart rest = file.Part(0, file.Number(16, 8, false)).Part(kFirstObject);
  while (rest.Bytes(0, kPropertiesGuid.size()) != kPropertiesGuid) {
    const std::uint64_t size = rest.Number(16, 8, false);
    if (size < kObjectHead) return std::nullopt;
    rest = rest.Part(size);
  }
  return DateOf(absl::FromCivil(absl::CivilYear(1601), absl::UTCTimeZone()) +
                    absl::Microseconds(rest.Number(kDateOffset, 8, false) / 10),
                false);
}

// In ISO 6709, the number of digits before the point tells whether minutes and seconds follow.
double Iso6709Angle(std::string_view text, std::size_t degree_digits) {
  double rest = 0;
  if (!absl::SimpleAtod(text.substr(1), &rest)) return NAN;
  const std::size_t digits = std::min(text.find('.'), text.size()) - 1;
  double fraction = 0;
  for (std::size_t left = digits; left >= degree_digits + 2; left -= 2) {
    fraction = (fraction + std::fmod(rest, 100)) / 60;
    rest = std::floor(rest / 100);
  }
  return text[0] == '-' ? -(rest + fraction) : rest + fraction;
}

std::optional<double> TimecodeSeconds(std::string_view text, AVRational rate) {
  static const RE2 kForm(R"([0-2]\d:[0-5]\d:[0-5]\d[:;.]\d{1,3})");
  constexpr double kFastest = 1000;
  const av::QuietLog log;
  AVTimecode timecode;
  if (!RE2::FullMatch(text, kForm) || !(av_q2d(rate) >= 1 && av_q2d(rate) <= kFastest) ||
      av_timecode_init_from_string(&timecode, rate, std::string(text).c_str(), nullptr) < 0)
    return std::nullopt;
  return timecode.start / av_q2d(rate);
}

}  // namespace

std::string_view ContainerTags::Tag(const char* name) const {
  const std::string_view own = TagIn(format_.metadata, name);
  return own.empty() ? TagIn(stream_.metadata, name) : own;
}

bool ContainerTags::IsFormat(std::string_view name) const {
  const std::string_view names = format_.iformat->name;
  return names.substr(0, names.find(',')) == name;
}

std::optional<WrittenDate> ContainerTags::CreationDate() const {
  return ParseDate(Tag("com.apple.quicktime.creationdate"));
}

std::optional<WrittenDate> ContainerTags::DateTag() const {
  if (const std::optional<WrittenDate> date = IsFormat("avi") ? AviDate(file_) : std::nullopt)
    return date;
  for (const char* name :
       {"DateTimeOriginal", "ExifIFD/DateTimeOriginal", "date_recorded", "date", "creationdate"}) {
    if (const std::optional<WrittenDate> date = ParseDate(Tag(name))) return date;
  }
  // BWF has a field for the day and one for the time. FFmpeg names them differently in each format.
  for (const auto& [day, clock] :
       {std::pair("date", "creation_time"), std::pair("origination_date", "origination_time")}) {
    if (Tag(day).empty()) continue;
    if (const auto date = ParseDate(absl::StrCat(Tag(day), " ", Tag(clock)))) return date;
  }
  return std::nullopt;
}

std::optional<WrittenDate> ContainerTags::CreationTime() const {
  if (const std::optional<WrittenDate> date = ParseDate(Tag("creation_time"))) return date;
  if (IsFormat("mxf")) return ParseDate(Tag("modification_date"));
  return IsFormat("asf") ? AsfDate(file_) : std::nullopt;
}

std::optional<double> ContainerTags::Timecode() const {
  // A track of timecode may count at another rate than the picture.
  for (const AVStream* track : av::Streams(format_)) {
    if (track->codecpar->codec_type != AVMEDIA_TYPE_DATA) continue;
    if (const auto seconds =
            TimecodeSeconds(TagIn(track->metadata, "timecode"), track->avg_frame_rate))
      return seconds;
  }
  // BWF counts samples since midnight.
  if (std::uint32_t rate = stream_.codecpar->sample_rate; rate > 0) {
    std::uint64_t samples = 0;
    if (absl::SimpleAtoi(Tag("time_reference"), &samples) && samples > 0)
      return static_cast<double>(samples) / rate;
  }
  return TimecodeSeconds(Tag("timecode"), stream_.r_frame_rate);
}

std::optional<double> ContainerTags::CaptureRate() const {
  double rate = 0;
  if (!absl::SimpleAtod(Tag("com.android.capture.fps"), &rate) || !(rate > 0)) return std::nullopt;
  return rate;
}

void ContainerTags::OfferPlaceAndDevice(Capture& capture) const {
  static const RE2 kPlace(R"(^([-+]\d{1,6}(?:\.\d*)?)([-+]\d{1,7}(?:\.\d*)?)(?:[-+/C]|$))");
  for (const char* name : {"com.apple.quicktime.location.ISO6709", "location"}) {
    std::string latitude, longitude;
    if (RE2::PartialMatch(Tag(name), kPlace, &latitude, &longitude))
      OfferPlace(Iso6709Angle(latitude, 2), Iso6709Angle(longitude, 3), capture);
  }
  OfferDevice(Tag("com.apple.quicktime.make"), Tag("com.apple.quicktime.model"), capture);
  OfferDevice(Tag("com.android.manufacturer"), Tag("com.android.model"), capture);
  OfferDevice(Tag("make").empty() ? Tag("maker") : Tag("make"), Tag("model"), capture);
  if (IsGoPro()) OfferDevice("GoPro", "", capture);
  if (Tag("encoder").starts_with("DJI")) OfferDevice("", Tag("encoder"), capture);
  // MXF names whatever wrote the file, which is often an editor.
  static const RE2 kCameraMaker("(?i)^(?:arri|canon|jvc|panasonic|sony)");
  if (RE2::PartialMatch(Tag("company_name"), kCameraMaker))
    OfferDevice(Tag("company_name"), Tag("product_name"), capture);
}

bool ContainerTags::IsStampedAtEnd() const {
  const auto has_tag = [&](const char* prefix) {
    return av_dict_get(format_.metadata, prefix, nullptr, AV_DICT_IGNORE_SUFFIX) != nullptr;
  };
  // Older versions are known only by the names that they give to tracks.
  const std::string_view handler = TagIn(stream_.metadata, "handler_name");
  return has_tag("com.android.") || has_tag("com.samsung.android.") || handler == "VideoHandle" ||
         handler == "SoundHandle";
}

bool ContainerTags::IsGoPro() const {
  return std::ranges::any_of(av::Streams(format_), [](const AVStream* track) {
    return absl::StrContains(TagIn(track->metadata, "handler_name"), "GoPro");
  });
}

bool ContainerTags::HasLocalCreationTime(std::string_view device) const {
  if (!IsFormat("mov")) return false;
  if (IsGoPro() || device.starts_with("GoPro")) {
    // GoPros have had a time zone since the HERO11, whose firmware is H22.
    static const RE2 kZonedFirmware(R"(^H(?:2[2-9]|[3-9]\d)\.)");
    if (const std::string_view firmware = Tag("firmware"); !firmware.empty())
      return !RE2::PartialMatch(firmware, kZonedFirmware);
    // A copy has lost that tag. Its timecode is the local time of day, to within a thousandth.
    const std::optional<WrittenDate> created = CreationTime();
    const std::optional<double> timecode = Timecode();
    if (!created || !timecode) return true;
    const auto seconds = static_cast<double>(absl::ToUnixSeconds(created->time));
    const double apart = std::remainder(*timecode - seconds, 86'400);
    return std::abs(apart) < 1800 || std::abs(std::remainder(apart, 1800)) > 90;
  }
  static const RE2 kMakers("(?i)^(?:casio|fujifilm|(?:eastman )?kodak|nikon|olympus|pentax|sanyo)");
  return RE2::PartialMatch(device, kMakers) || RE2::PartialMatch(Tag("comment"), kMakers) ||
         absl::StrContains(Tag("compatible_brands"), "niko");
}

}  // namespace viva
