#include "media/clock/maker_tags.h"

#include <re2/re2.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "media/clock/boxes.h"
#include "media/clock/dates.h"
#include "media/clock/exif.h"

namespace viva {
namespace {

using namespace std::string_view_literals;

// The first group of the first match, or "".
std::string FindIn(std::string_view bytes, const RE2& pattern) {
  std::string found;
  return RE2::PartialMatch(bytes, pattern, &found) ? found : "";
}

// Canon, Leica and Panasonic keep a thumbnail, with the EXIF data that a photo would have.
void ReadThumbnail(const FilePart& box, Capture& capture) {
  const std::size_t at = box.Bytes().find("Exif\0\0"sv);
  if (at != std::string::npos) ReadExif(box.Part(at), capture);
}

// Casio, Fujifilm, Nikon, Olympus and Pentax each have their own layout, with EXIF's form of date.
void ReadMakerNote(std::string_view note, Capture& capture) {
  static const RE2 kDate(R"((\d{4}:\d\d:\d\d \d\d:\d\d:\d\d))", RE2::Latin1);
  OfferStart(ParseDate(FindIn(note, kDate)), time_source::kMakerDate, capture);
}

// Nikon's tags begin with the make and the model, each after its number, type and length.
void ReadNikonDevice(const FilePart& tags, Capture& capture) {
  const FilePart make = tags.Part(8, tags.Number(6, 2));
  const FilePart next = tags.Part(8 + make.size());
  if (tags.Number(0, 4) == 1 && next.Number(0, 4) == 2)
    OfferDevice(make.Bytes(), next.Bytes(8, next.Number(6, 2)), capture);
}

// The older cameras' boxes begin with the maker, as in "SANYO DIGITAL CAMERA".
void ReadOldMakerNote(std::string_view note, Capture& capture) {
  static const RE2 kMaker("^([A-Z ]+) (?:DIGITAL CAMERA|COMPANY)", RE2::Latin1);
  ReadMakerNote(note, capture);
  OfferDevice(FindIn(note, kMaker), "", capture);
}

void ReadGoPro(std::string_view settings, MakerTags& tags) {
  static const RE2 kModel(R"((?s)MINFc...([ -~]+))", RE2::Latin1);
  OfferDevice("GoPro", FindIn(settings, kModel), tags.capture);
  tags.knows_zone = absl::StrContains(settings, "TZON");
}

void ReadSonyXml(std::string_view xml, MakerTags& tags) {
  static const RE2 kDate(R"(<CreationDate\s+value="([^"]+))", RE2::Latin1);
  static const RE2 kMake(R"(<Device\s[^>]*manufacturer="([^"]+))", RE2::Latin1);
  static const RE2 kModel(R"(<Device\s[^>]*modelName="([^"]+))", RE2::Latin1);
  static const RE2 kCaptured(R"(captureFps="([\d.]+)p)", RE2::Latin1);
  static const RE2 kStored(R"(formatFps="([\d.]+)p)", RE2::Latin1);
  OfferStart(ParseDate(FindIn(xml, kDate)), time_source::kMakerDate, tags.capture);
  OfferDevice(FindIn(xml, kMake), FindIn(xml, kModel), tags.capture);
  double captured = 0, stored = 0;
  if (RE2::PartialMatch(xml, kCaptured, &captured) && RE2::PartialMatch(xml, kStored, &stored) &&
      captured > 0)
    tags.rate = stored / captured;
}

void ReadUserData(const FileBox& box, MakerTags& tags) {
  const auto& [type, body] = box;
  Capture& capture = tags.capture;
  if (type == "CNTH" || type == "PANA" || type == "LEIC") {
    ReadThumbnail(body, capture);
  } else if (type == "RMKN") {  // Ricoh's.
    ReadExif(body, capture);
  } else if (type == "NCDT") {
    const FilePart nikon = BoxIn(body, "NCTG");
    ReadMakerNote(nikon.Bytes(), capture);
    ReadNikonDevice(nikon, capture);
  } else if (type == "MVTG" || type == "PENT" || type == "QVMI") {
    ReadMakerNote(body.Bytes(), capture);
  } else if (type == "TAGS") {
    ReadOldMakerNote(body.Bytes(), capture);
  } else if (type == "date" || type == "IDIT") {
    OfferStart(ParseDate(body.Bytes()), time_source::kMakerDate, capture);
  } else if (type == "XMP_") {
    ReadXmp(body.Bytes(), false, capture);
  } else if (type == "GPMF") {
    ReadGoPro(body.Bytes(), tags);
  } else if (type == "smta") {
    const std::string model = BoxIn(body.Part(4), "mdln").Bytes();
    if (!model.empty()) OfferDevice("Samsung", model, capture);
  }
}

}  // namespace

MakerTags ReadMakerTags(const FilePart& file) {
  constexpr std::string_view kCanonUuid = "\x85\xc0\xb6\x87", kXmpUuid = "\xbe\x7a\xcf\xcb";
  constexpr std::uint64_t kUuidBytes = 16, kProfileHeadBytes = 24;
  MakerTags tags;
  const FilePart movie = BoxIn(file, "moov");
  const std::vector<FileBox> user_data = BoxesIn(BoxIn(movie, "udta"));
  for (const FileBox& box : user_data) ReadUserData(box, tags);
  for (const FilePart& parent : {file, movie}) {
    for (const auto& [type, body] : BoxesIn(parent)) {
      if (type == "meta") ReadSonyXml(BoxIn(body.Part(4), "xml ").Bytes(), tags);
      if (type != "uuid") continue;
      const std::string uuid = body.Bytes(0, 4);
      if (uuid == kXmpUuid) ReadXmp(body.Bytes(kUuidBytes), false, tags.capture);
      if (uuid == "PROF")
        ReadMakerNote(BoxIn(body.Part(kProfileHeadBytes), "OLYM").Bytes(), tags.capture);
      if (uuid != kCanonUuid) continue;
      // Canon's later cameras have a box for each of EXIF's directories.
      for (const std::string_view directory : {"CMT2", "CMT1"})
        ReadExif(BoxIn(body.Part(kUuidBytes), directory), tags.capture);
      ReadThumbnail(BoxIn(body.Part(kUuidBytes), "CNTH"), tags.capture);
    }
  }
  // These name a model in plain text, and so come after the boxes that also name its maker.
  for (const auto& [type, body] : user_data) {
    if (type == "CNMN" || type == "cmnm" || type == "\xa9mdl")
      OfferDevice("", body.Bytes(), tags.capture);
  }
  return tags;
}

}  // namespace viva
