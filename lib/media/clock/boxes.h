#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "media/clock/file_part.h"

namespace viva {

// A box of the ISO base media format, which MP4, QuickTime and HEIF share.
struct FileBox {
  std::string type;
  FilePart body;
};

// The boxes that lie side by side in `part`, up to the first fragment.
std::vector<FileBox> BoxesIn(const FilePart& part);
// The body of the first box of this type. It is empty if there is none.
FilePart BoxIn(const FilePart& part, std::string_view type);

}  // namespace viva
