#pragma once

#include <filesystem>
#include <optional>
#include <variant>

#include "viva/value.h"

namespace viva {

// Where a face to enroll is to be seen: {"sanders.jpg"}, or {"debate.mp4", 12.5, face.box}.
struct Photo {
  // An image or a video, which need not be in any table; a folder or a glob of them; or pixels.
  // A file is turned upright as a player or a viewer would turn it.
  std::variant<std::filesystem::path, Image> source;
  // For a video: the frame on screen so many seconds from its first, as in the column `time`.
  std::optional<double> time;
  // Which face, where there are several: a box of face_detection, or roughly that.
  std::optional<Box> box;
};

}  // namespace viva
