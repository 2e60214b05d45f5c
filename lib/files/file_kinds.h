#pragma once

#include <cstdint>
#include <filesystem>

namespace viva {

// What a file's extension suggests. Only content decides whether a file can be read, so this serves
// just to tell which files belong together.
enum class FileKind : std::uint8_t {
  kOther,
  kVideo,
  kSound,
  kImage,
  kSubtitles,
  kProxy,
  kThumbnail,
  kIndex,
  kPartial,
  kDatabase,
};

FileKind KindOfFile(const std::filesystem::path& path);

}  // namespace viva
