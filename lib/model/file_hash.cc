#include "model/file_hash.h"

#include <sys/stat.h>

#include <ctime>
#include <fstream>

#include "core/cache_folder.h"
#include "core/digest.h"
#include "model/manifest.h"

namespace viva {
namespace {

constexpr off_t kSmallestRemembered = 16 << 20;
constexpr std::size_t kHexDigits = 64;
// A file system's clock is coarse, so a file that changed this lately may change again unseen.
constexpr std::time_t kSecondsToSettle = 2;

std::string HashContent(std::ifstream& file) {
  Hasher hasher;
  std::string block(1 << 20, '\0');
  while (file.read(block.data(), std::ssize(block)).gcount() > 0)
    hasher.AddBytes({block.data(), static_cast<std::size_t>(file.gcount())});
  return hasher.FinishHex();
}

}  // namespace

std::string HashModelFile(const std::filesystem::path& path) {
  struct stat status{};
  const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
  std::ifstream file;
  if (is_file) file.open(path, std::ios::binary);
  manifest::Require(file.is_open(), "its file ", path.string(), " cannot be read");
  if (status.st_size < kSmallestRemembered ||
      std::time(nullptr) - status.st_ctim.tv_sec < kSecondsToSettle)
    return HashContent(file);

  const std::filesystem::path record =
      CacheFolder() / "hashes" /
      absl::StrCat(status.st_dev, "-", status.st_ino, "-", status.st_size, "-",
                   status.st_ctim.tv_sec, ".", status.st_ctim.tv_nsec);
  std::string hash;
  if (std::ifstream(record) >> hash && hash.size() == kHexDigits) return hash;
  hash = HashContent(file);
  std::error_code error;  // With a cache that cannot be written, the file is hashed each time.
  create_directories(record.parent_path(), error);
  std::ofstream(record) << hash;
  return hash;
}

}  // namespace viva
