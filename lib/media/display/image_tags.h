#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/planes.h"
#include "media/ffmpeg.h"

// What the bytes of a still image say about how it is shown.

namespace viva {

using DisplayMatrix = std::array<std::int32_t, 9>;

DisplayMatrix MatrixOf(const Orientation& orientation);

// What a value of the Orientation tag of TIFF and EXIF means, if it is valid.
std::optional<Orientation> OrientationOfTag(std::uint32_t value);

// The EXIF orientation of a JPEG, PNG, WebP or TIFF image, if it has one.
std::optional<Orientation> ExifOrientation(AVCodecID codec, std::string_view image);
std::optional<DisplayMatrix> ExifMatrix(AVCodecID codec, const AVPacket& image);

// Has the decoder put ExifMatrix on the packet's frame. FFmpeg's own reading of EXIF depends on its
// version and on the format, and a frame must have the size that ingest found without decoding.
void AttachExifMatrix(AVCodecID codec, AVPacket& image);

// Whether a JPEG or PNG image that begins with `head` gives the shape of its pixels as a bare
// ratio, as a frame of anamorphic video does, and not as dots to the inch or the metre.
bool StatesPixelShape(AVCodecID codec, std::string_view head);

}  // namespace viva
