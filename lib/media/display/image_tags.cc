#include "media/display/image_tags.h"

#include <cstring>
#include <new>

#include "media/display/numbers.h"

namespace viva {
namespace {

constexpr std::string_view kExifName("Exif\0\0", 6);

// What follows `name` in the first JPEG segment with this marker that begins so, or "".
std::string_view JpegSegment(std::string_view jpeg, std::uint32_t marker, std::string_view name) {
  constexpr std::uint32_t kStartOfImage = 0xd8;
  constexpr std::uint32_t kStartOfScan = 0xda;
  for (std::size_t at = jpeg.find('\xff'); at < jpeg.size() && at + 4 <= jpeg.size();
       at = jpeg.find('\xff', at)) {
    const std::uint32_t found = NumberAt(jpeg, ++at, 1);
    if (found == kStartOfScan) break;
    if (found == 0 || found == 0xff || found == kStartOfImage) continue;  // These have no length.
    const std::size_t length = NumberAt(jpeg, at + 1, 2);
    const std::string_view body = jpeg.substr(at + 3, std::max<std::size_t>(length, 2) - 2);
    if (found == marker && body.starts_with(name)) return body.substr(name.size());
    at += 1 + length;
  }
  return "";
}

std::string_view PngChunk(std::string_view png, std::string_view name) {
  for (std::size_t at = 8; at + 8 <= png.size(); at += std::size_t{12} + NumberAt(png, at, 4)) {
    if (png.substr(at + 4, 4) == name) return png.substr(at + 8, NumberAt(png, at, 4));
  }
  return "";
}

std::string_view WebpChunk(std::string_view webp, std::string_view name) {
  for (std::size_t at = 12; at + 8 <= webp.size();) {
    const std::size_t length = NumberAt(webp, at + 4, 4, false);
    if (webp.substr(at, 4) == name) return webp.substr(at + 8, length);
    at += 8 + length + length % 2;
  }
  return "";
}

// EXIF data has the form of a TIFF file.
std::string_view ExifOf(AVCodecID codec, std::string_view image) {
  constexpr std::uint32_t kApp1 = 0xe1;
  std::string_view exif;
  if (codec == AV_CODEC_ID_MJPEG) exif = JpegSegment(image, kApp1, kExifName);
  if (codec == AV_CODEC_ID_PNG) exif = PngChunk(image, "eXIf");
  if (codec == AV_CODEC_ID_WEBP) exif = WebpChunk(image, "EXIF");
  if (codec == AV_CODEC_ID_TIFF) exif = image;
  // Converters copy JPEG's name for the data along with it.
  return exif.substr(exif.starts_with(kExifName) ? kExifName.size() : 0);
}

// From 1 to 8 if it is valid.
std::uint32_t OrientationIn(std::string_view tiff) {
  constexpr std::uint32_t kOrientationTag = 0x112;
  constexpr std::uint32_t kLongType = 4;
  constexpr std::size_t kEntryBytes = 12;
  const auto number_at = [&](std::size_t offset, std::size_t size) {
    return NumberAt(tiff, offset, size, tiff.starts_with("MM"));
  };
  if (number_at(2, 2) != 42) return 0;
  const std::size_t directory = number_at(4, 4);
  for (std::size_t i = 0; i < number_at(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    if (number_at(entry, 2) == kOrientationTag)
      return number_at(entry + 8, number_at(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 0;
}

}  // namespace

DisplayMatrix MatrixOf(const Orientation& orientation) {
  constexpr std::int32_t kOne = 1 << 16;
  const std::int32_t x = orientation.mirror_x ? -kOne : kOne;
  const std::int32_t y = orientation.mirror_y ? -kOne : kOne;
  return orientation.transpose ? DisplayMatrix{0, y, 0, x, 0, 0, 0, 0, 1 << 30}
                               : DisplayMatrix{x, 0, 0, 0, y, 0, 0, 0, 1 << 30};
}

std::optional<Orientation> OrientationOfTag(std::uint32_t value) {
  if (value < 1 || value > 8) return std::nullopt;
  // Values 5 to 8 transpose, and then mirror as 1 to 4 do.
  const std::uint32_t mirrors = (value - 1) % 4;
  return Orientation{value >= 5, mirrors == 1 || mirrors == 2, mirrors >= 2};
}

std::optional<Orientation> ExifOrientation(AVCodecID codec, std::string_view image) {
  return OrientationOfTag(OrientationIn(ExifOf(codec, image)));
}

std::optional<DisplayMatrix> ExifMatrix(AVCodecID codec, const AVPacket& image) {
  const auto orientation = ExifOrientation(codec, av::Bytes(image.data, image.size));
  return orientation ? std::optional(MatrixOf(*orientation)) : std::nullopt;
}

void AttachExifMatrix(AVCodecID codec, AVPacket& image) {
  const std::optional<DisplayMatrix> matrix = ExifMatrix(codec, image);
  if (!matrix) return;
  std::uint8_t* room = av_packet_new_side_data(&image, AV_PKT_DATA_DISPLAYMATRIX, sizeof *matrix);
  if (!room) throw std::bad_alloc();
  std::memcpy(room, matrix->data(), sizeof *matrix);
}

bool StatesPixelShape(AVCodecID codec, std::string_view head) {
  constexpr std::uint32_t kApp0 = 0xe0;
  const bool is_jpeg = codec == AV_CODEC_ID_MJPEG;
  const std::string_view density =
      is_jpeg ? JpegSegment(head, kApp0, {"JFIF\0", 5}) : PngChunk(head, "pHYs");
  const std::size_t unit_at = is_jpeg ? 2 : 8;
  return density.size() > unit_at && density[unit_at] == 0;
}

}  // namespace viva
