#include "media/clock/photo_tags.h"

#include <re2/re2.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "core/status.h"
#include "media/clock/boxes.h"
#include "media/clock/dates.h"
#include "media/clock/exif.h"
#include "media/images/heif_items.h"

namespace viva {
namespace {

using namespace std::string_view_literals;

// What a photo says in text. It counts for less than EXIF, wherever in the file it lies.
struct Texts {
  std::string xmp;
  std::string created;
};

void ReadJpeg(FilePart rest, Capture& capture, Texts& texts) {
  constexpr std::uint64_t kFill = 0xffff, kApp1 = 0xffe1, kStartOfScan = 0xffda;
  for (std::uint64_t marker = 0; (marker = rest.Number(0, 2)) > 0xff00 && marker != kStartOfScan;) {
    if (marker == kFill) {
      rest = rest.Part(1);
      continue;
    }
    const std::uint64_t size = rest.Number(2, 2);
    if (const FilePart body = rest.Part(2, size).Part(2); marker == kApp1) {
      if (body.Bytes(0, 4) == "Exif") ReadExif(body, capture);
      if (body.Bytes(0, 24) == "http://ns.adobe.com/xap/") texts.xmp = body.Bytes();
    }
    rest = rest.Part(2 + size);
  }
}

void ReadPng(FilePart rest, Capture& capture, Texts& texts) {
  constexpr std::string_view kCreated = "Creation Time\0"sv;
  for (std::string type; (type = rest.Bytes(4, 4)).size() == 4 && type != "IEND";) {
    const FilePart body = rest.Part(8, rest.Number(0, 4));
    if (type == "eXIf") ReadExif(body, capture);
    if (type == "iTXt" && body.Bytes(0, 17) == "XML:com.adobe.xmp") texts.xmp = body.Bytes();
    if (type == "tEXt" && body.Bytes(0, kCreated.size()) == kCreated)
      texts.created = body.Bytes(kCreated.size());
    rest = rest.Part(12 + body.size());
  }
}

void ReadWebp(FilePart rest, Capture& capture, Texts& texts) {
  for (std::string type; (type = rest.Bytes(0, 4)).size() == 4;) {
    const FilePart body = rest.Part(8, rest.Number(4, 4, false));
    if (type == "EXIF") ReadExif(body, capture);
    if (type == "XMP ") texts.xmp = body.Bytes();
    rest = rest.Part(8 + body.size() + body.size() % 2);
  }
}

// In HEIF and JPEG XL, EXIF data begins with the distance to its TIFF structure.
void ReadExifItem(const FilePart& item, Capture& capture) {
  ReadExif(item.Part(4).Part(item.Number(0, 4)), capture);
}

// Whether the file has a brand of HEIF, which an ordinary MP4 has not.
bool HasImageItems(const FilePart& file) {
  static const RE2 kBrand("mif[12]|msf1|hei[cx]|avi[fs]", RE2::Latin1);
  return RE2::PartialMatch(file.Bytes(8, std::min<std::uint64_t>(file.Number(0, 4), 256) - 8),
                           kBrand);
}

absl::Status ReadHeif(MetadataReader& reader, Capture& capture, Texts& texts) {
  const auto heif = HeifItems::Read(reader.source(), /*beside_tracks=*/true);
  if (!heif.ok()) return heif.status() == DamagedHeif() ? absl::OkStatus() : heif.status();
  if (!*heif) return absl::OkStatus();
  for (const auto& [id, item] : (*heif)->all()) {
    if (item.extents.empty()) continue;
    // No writer scatters metadata over the file.
    const FilePart data = FilePart(reader).Part(item.extents[0].begin, item.bytes);
    if (item.type == "Exif") ReadExifItem(data, capture);
    if (item.type == "mime") texts.xmp += data.Bytes();
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadPhotoTags(MetadataReader& reader, Capture& capture) {
  const FilePart file(reader);
  std::string head = file.Bytes(0, 12);
  head.resize(12);
  Texts texts;
  if (head.starts_with("\xff\xd8")) {
    ReadJpeg(file.Part(2), capture, texts);
  } else if (head.starts_with("\x89PNG")) {
    ReadPng(file.Part(8), capture, texts);
  } else if (head.starts_with("RIFF") && head.ends_with("WEBP")) {
    ReadWebp(file.Part(12), capture, texts);
  } else if (head.starts_with("II*\0"sv) || head.starts_with("II+\0"sv) ||
             head.starts_with("MM\0*"sv) || head.starts_with("MM\0+"sv)) {
    ReadExif(file, capture);
  } else if (head.substr(4, 4) == "ftyp" && HasImageItems(file)) {
    RETURN_IF_ERROR(ReadHeif(reader, capture, texts));
  } else if (head.substr(4, 4) == "JXL ") {
    ReadExifItem(BoxIn(file, "Exif"), capture);
    texts.xmp = BoxIn(file, "xml ").Bytes();
  }
  ReadXmp(texts.xmp, true, capture);
  OfferStart(ParseDate(texts.created), time_source::kDateTag, capture);
  return reader.status();
}

}  // namespace viva
