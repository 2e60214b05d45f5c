#include "media/clock/exif.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <string>

#include "media/clock/dates.h"

namespace viva {
namespace {

enum Tag : std::uint16_t {
  // In the directory of GPS.
  kLatitudeSide = 1,
  kLatitude = 2,
  kLongitudeSide = 3,
  kLongitude = 4,
  kGpsTime = 7,
  kGpsStatus = 9,
  kGpsDate = 0x1d,
  // In the other two. Each date has a tag for its offset, and one for its fraction of a second.
  kMake = 0x10f,
  kModel = 0x110,
  kModified = 0x132,
  kXmpPacket = 0x2bc,
  kExifDirectory = 0x8769,
  kGpsDirectory = 0x8825,
  kOriginal = 0x9003,
  kDigitized = 0x9004,
  kModifiedOffset = 0x9010,
  kOriginalOffset = 0x9011,
  kDigitizedOffset = 0x9012,
  kModifiedFraction = 0x9290,
  kOriginalFraction = 0x9291,
  kDigitizedFraction = 0x9292,
};

// The values of the tags in some directories of a TIFF or a BigTIFF.
class Tags {
 public:
  explicit Tags(FilePart tiff)
      : tiff_(tiff),
        is_big_endian_(tiff.Bytes(0, 2) == "MM"),
        word_(Number(tiff, 2, 2) == 43 ? 8 : 4) {}

  std::uint64_t FirstDirectory() const { return Number(tiff_, word_, word_); }

  void AddDirectory(std::uint64_t offset) {
    constexpr std::uint64_t kMostEntries = 500;
    if (offset == 0) return;
    const FilePart directory = tiff_.Part(offset);
    const std::uint64_t head = word_ == 8 ? 8 : 2;
    const std::uint64_t count = std::min(Number(directory, 0, head), kMostEntries);
    for (std::uint64_t i = 0; i < count; ++i) {
      const FilePart entry = directory.Part(head + i * (4 + 2 * word_), 4 + 2 * word_);
      entries_.emplace(Number(entry, 0, 2), entry);
    }
  }

  std::string Text(Tag tag) const { return ValueOf(tag).Bytes(); }

  std::uint64_t Offset(Tag tag) const {
    const FilePart value = ValueOf(tag);
    return Number(value, 0, value.size() == 8 ? 8 : 4);
  }

  // Degrees or hours, from three fractions that count those, minutes and seconds.
  std::optional<double> Sexagesimal(Tag tag) const {
    const FilePart value = ValueOf(tag);
    if (Number(value, 4, 4) == 0) return std::nullopt;
    double sum = 0;
    for (std::uint64_t i = 0; i < 3; ++i) {
      if (const auto below = static_cast<double>(Number(value, 8 * i + 4, 4)); below > 0)
        sum += static_cast<double>(Number(value, 8 * i, 4)) / below / std::pow(60, i);
    }
    return sum;
  }

 private:
  std::uint64_t Number(const FilePart& part, std::uint64_t offset, std::uint64_t size) const {
    return part.Number(offset, size, is_big_endian_);
  }

  FilePart ValueOf(Tag tag) const {
    constexpr std::string_view kBytesOfType = "0112481124848400888";
    const auto found = entries_.find(tag);
    if (found == entries_.end()) return tiff_.Part(0, 0);
    const FilePart& entry = found->second;
    const std::uint64_t type = Number(entry, 2, 2);
    const std::uint64_t size =
        Number(entry, 4, word_) * (type < kBytesOfType.size() ? kBytesOfType[type] - '0' : 0);
    return size <= word_ ? entry.Part(4 + word_, size)
                         : tiff_.Part(Number(entry, 4 + word_, word_), size);
  }

  FilePart tiff_;
  bool is_big_endian_;
  std::uint64_t word_;  // The bytes of an offset.
  std::map<std::uint64_t, FilePart> entries_;
};

std::optional<absl::Time> GpsTime(const Tags& gps) {
  const std::optional<double> hours = gps.Sexagesimal(kGpsTime);
  const std::optional<WrittenDate> day = ParseDate(gps.Text(kGpsDate).substr(0, 10) + " 00:00:00");
  return hours && day ? std::optional(day->time + absl::Hours(*hours)) : std::nullopt;
}

std::optional<WrittenDate> DateIn(const Tags& tags, const Tags& gps, Tag tag, Tag offset_tag,
                                  Tag fraction_tag) {
  std::optional<WrittenDate> date = ParseDate(tags.Text(tag));
  if (!date) return std::nullopt;
  std::optional<absl::Duration> offset = ParseOffset(tags.Text(offset_tag));
  // An editor writes its own offset beside the date of its change.
  if (const std::optional<WrittenDate> modified = ParseDate(tags.Text(kModified));
      !offset && (!modified || modified->time == date->time))
    offset = ParseOffset(tags.Text(kModifiedOffset));
  if (const std::optional<absl::Time> utc = GpsTime(gps); !offset && utc)
    offset = OffsetBetween(date->time, *utc, absl::Minutes(1));
  date->time += ParseFraction(tags.Text(fraction_tag));
  return WithOffset(*date, offset);
}

}  // namespace

void ReadExif(FilePart exif, Capture& capture) {
  if (exif.Bytes(0, 4) == "Exif") exif = exif.Part(6);
  if (const std::string order = exif.Bytes(0, 2); order != "II" && order != "MM") return;
  Tags tags(exif);
  tags.AddDirectory(tags.FirstDirectory());
  tags.AddDirectory(tags.Offset(kExifDirectory));
  Tags gps(exif);
  gps.AddDirectory(tags.Offset(kGpsDirectory));

  OfferStart(DateIn(tags, gps, kOriginal, kOriginalOffset, kOriginalFraction), time_source::kExif,
             capture);
  OfferStart(DateIn(tags, gps, kDigitized, kDigitizedOffset, kDigitizedFraction),
             time_source::kExif, capture);
  ReadXmp(tags.Text(kXmpPacket), true, capture);
  OfferStart(DateIn(tags, gps, kModified, kModifiedOffset, kModifiedFraction),
             time_source::kExifModified, capture);
  OfferDevice(tags.Text(kMake), tags.Text(kModel), capture);

  const std::optional<double> latitude = gps.Sexagesimal(kLatitude);
  const std::optional<double> longitude = gps.Sexagesimal(kLongitude);
  const bool is_void = gps.Text(kGpsStatus).starts_with('V');
  if (!latitude || !longitude || is_void) return;
  OfferPlace(gps.Text(kLatitudeSide).starts_with('S') ? -*latitude : *latitude,
             gps.Text(kLongitudeSide).starts_with('W') ? -*longitude : *longitude, capture);
}

void ReadXmp(std::string_view xmp, bool is_photo, Capture& capture) {
  // A property is an attribute or an element.
  static const std::string kValue = R"((?:\s*=\s*["']|>)([^"'<]+))";
  static const RE2 kOriginalDate("exif:DateTimeOriginal" + kValue, RE2::Latin1);
  static const RE2 kCreated("photoshop:DateCreated" + kValue, RE2::Latin1);
  static const RE2 kDigitizedDate("xmp:CreateDate" + kValue, RE2::Latin1);
  for (const RE2* property : {&kOriginalDate, &kCreated, &kDigitizedDate}) {
    std::string text;
    if (!RE2::PartialMatch(xmp, *property, &text)) continue;
    const std::optional<WrittenDate> date = ParseDate(text);
    if (!date || !(is_photo || property == &kOriginalDate)) continue;
    if (capture.source == time_source::kExifModified) capture.start.reset();
    OfferStart(date, time_source::kXmp, capture);
  }
}

}  // namespace viva
