#pragma once

#include <vector>

#include "absl/status/status.h"
#include "core/planes.h"
#include "files/byte_source.h"
#include "media/ffmpeg.h"

namespace viva {

// Whether the format is one or more bare images, whose headers may hold a print density.
bool IsImageFormat(const AVFormatContext& format);

// What a container says about how its pictures are shown. Probing the streams overwrites some of
// that with what their codecs say, so this is made before, and applied after.
class ContainerDisplayTags {
 public:
  explicit ContainerDisplayTags(const AVFormatContext& format);

  // Leaves each video stream with the crop, the shape of pixels and the HDR tags that MakePicture
  // is to follow. Fails only if the source does.
  absl::Status Apply(AVFormatContext& format, const ByteSource& source) const;

 private:
  struct Tags {
    Size stored;
    AVColorTransferCharacteristic transfer;
    AVColorPrimaries primaries;
    AVColorSpace matrix;
    AVColorRange range;
  };

  std::vector<Tags> streams_;
};

}  // namespace viva
