#pragma once

#include <tiffio.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "media/images/image_format.h"

namespace viva {

// The tags of one of a TIFF's directories.
struct TiffPage {
  // Whether its samples are grey, RGB, a palette's or CMYK. libtiff converts the other colours.
  bool has_plain_colours() const;
  bool is_unsigned() const { return format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID; }

  Size size;
  Size block;  // Of a tile or a strip.
  bool is_tiled = false;
  bool is_planar = false;
  int samples = 1;
  int bits = 1;
  int format = SAMPLEFORMAT_UINT;
  int photometric = PHOTOMETRIC_MINISBLACK;
  int compression = COMPRESSION_NONE;
  ImageView view;
};

// libtiff over a ByteSource. It prints nothing. Not thread-safe.
class TiffFile {
 public:
  // It is then at the first directory.
  static absl::StatusOr<std::unique_ptr<TiffFile>> Open(std::shared_ptr<const ByteSource> source);

  TIFF* get() const { return tiff_.get(); }
  // The first failure of the source since the last call. libtiff takes one for damage.
  absl::Status TakeSourceStatus() { return std::exchange(source_status_, absl::OkStatus()); }
  // Whether libtiff has met with an error since the last call.
  bool TakeError() { return !std::exchange(first_error_, "").empty(); }

  // A tag of the current directory that has one value, of type T.
  template <typename T>
  T Tag(std::uint32_t tag, T otherwise) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

  // The current directory. Fails past the limits on size, and if it cannot be decoded.
  absl::StatusOr<TiffPage> Page() const;

 private:
  explicit TiffFile(std::shared_ptr<const ByteSource> source) : source_(std::move(source)) {}

  static tmsize_t OnRead(thandle_t self, void* buffer, tmsize_t size);
  static toff_t OnSeek(thandle_t self, toff_t offset, int whence);
  static toff_t OnSize(thandle_t self);
  static int OnError(TIFF* tiff, void* self, const char* module, const char* format,
                     va_list arguments);

  std::shared_ptr<const ByteSource> source_;
  toff_t offset_ = 0;
  absl::Status source_status_;
  std::string first_error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

// Whether FFmpeg makes a picture of a file that libtiff cannot read. It decodes the file to tell.
absl::StatusOr<bool> FfmpegDecodesTiff(const std::shared_ptr<const ByteSource>& source);

}  // namespace viva
