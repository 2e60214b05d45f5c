#pragma once

#include "absl/status/statusor.h"
#include "media/images/tiff_file.h"

namespace viva {

// Decodes the file's current page, as it is stored. Grey of over 8 bits keeps its depth, as gray16
// or grayf32. What libtiff cannot read is left as zeros, and shows in the file's TakeError.
absl::StatusOr<av::Ptr<AVFrame>> DecodeTiffPage(const TiffFile& file, const TiffPage& page);

}  // namespace viva
