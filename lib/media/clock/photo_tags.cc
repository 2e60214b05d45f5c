#include "media/clock/photo_tags.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "media/clock/boxes.h"
#include "media/clock/dates.h"
#include "media/clock/exif.h"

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

// The types of the items of metadata in a HEIF file, by their numbers.
absl::flat_hash_map<std::uint64_t, std::string> MetadataItems(const FilePart& info) {
  absl::flat_hash_map<std::uint64_t, std::string> types;
  for (const FileBox& entry : BoxesIn(info.Part(info.Number(0, 1) == 0 ? 6 : 8))) {
    const std::uint64_t id_bytes = entry.body.Number(0, 1) == 2 ? 2 : 4;
    std::string type = entry.body.Bytes(6 + id_bytes, 4);
    if (type == "Exif" || type == "mime") types[entry.body.Number(4, id_bytes)] = std::move(type);
  }
  return types;
}

void ReadHeif(const FilePart& file, Capture& capture, Texts& texts) {
  constexpr std::uint64_t kMostItems = 4096;
  const FilePart meta = BoxIn(file, "meta").Part(4);
  const auto types = MetadataItems(BoxIn(meta, "iinf"));
  if (types.empty()) return;
  FilePart rest = BoxIn(meta, "iloc");
  const auto take = [&](std::uint64_t size) {
    return std::exchange(rest, rest.Part(size)).Number(0, size);
  };
  const std::uint64_t version = take(4) >> 24;
  const std::uint64_t sizes = take(2);
  const std::uint64_t offset_bytes = sizes >> 12, length_bytes = sizes >> 8 & 15,
                      base_bytes = sizes >> 4 & 15, index_bytes = version == 0 ? 0 : sizes & 15,
                      id_bytes = version < 2 ? 2 : 4;
  for (std::uint64_t left = std::min(take(id_bytes), kMostItems); left > 0; --left) {
    const auto type = types.find(take(id_bytes));
    const bool is_in_meta = version > 0 && (take(2) & 15) == 1;
    take(2);  // Which file has the item.
    const std::uint64_t base = take(base_bytes);
    const std::uint64_t extents = take(2);
    const FilePart extent = rest.Part(index_bytes);
    rest = rest.Part(extents * (index_bytes + offset_bytes + length_bytes));
    if (type == types.end()) continue;
    const std::uint64_t length = extent.Number(offset_bytes, length_bytes);
    const FilePart item =
        (is_in_meta ? BoxIn(meta, "idat") : file)
            .Part(base + extent.Number(0, offset_bytes), length == 0 ? FilePart::kAll : length);
    if (type->second == "Exif") ReadExifItem(item, capture);
    if (type->second == "mime") texts.xmp += item.Bytes();
  }
}

}  // namespace

void ReadPhotoTags(const FilePart& file, Capture& capture) {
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
  } else if (head.substr(4, 4) == "ftyp") {
    ReadHeif(file, capture, texts);
  } else if (head.substr(4, 4) == "JXL ") {
    ReadExifItem(BoxIn(file, "Exif"), capture);
    texts.xmp = BoxIn(file, "xml ").Bytes();
  }
  ReadXmp(texts.xmp, true, capture);
  OfferStart(ParseDate(texts.created), time_source::kDateTag, capture);
}

}  // namespace viva
