#include "files/block_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/packing.h"

namespace viva {

namespace fs = std::filesystem;

fs::path BlockCache::PathOf(const std::string& object, std::int64_t block) const {
  return folder_ / object / absl::StrCat(block);
}

bool BlockCache::Has(const std::string& object, std::int64_t block) const {
  const fs::path path = PathOf(object, block);
  return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0 || access(path.c_str(), R_OK) == 0;
}

std::optional<std::string> BlockCache::Get(const std::string& object, std::int64_t block) const {
  if (!Has(object, block)) return std::nullopt;
  std::ifstream file(PathOf(object, block), std::ios::binary);
  std::string sealed(kBlockBytes + sizeof(std::uint32_t), '\0');
  sealed.resize(file.read(sealed.data(), std::ssize(sealed)).gcount());
  const std::optional<std::string_view> bytes = Unseal(sealed);
  if (!bytes) return std::nullopt;
  sealed.resize(bytes->size());
  return sealed;
}

// The file "size" holds the total bytes of all blocks, and its lock serialises writers. The count
// may be too high, which the next trim corrects.
void BlockCache::Put(const std::string& object, std::int64_t block, std::string_view bytes) const {
  const std::string sealed = Seal(std::string(bytes));
  if (std::ssize(sealed) > most_bytes_) return;
  std::error_code error;
  fs::create_directories(folder_.parent_path(), error);
  mkdir(folder_.c_str(), S_IRWXU);  // The video may be private.
  const int size_file = open((folder_ / "size").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (size_file < 0) return;
  // A forked child shares the descriptor, so closing it would not be enough.
  const absl::Cleanup release = [&] {
    flock(size_file, LOCK_UN);
    close(size_file);
  };
  if (flock(size_file, LOCK_EX) != 0) return;

  std::int64_t held = -1;
  const std::int64_t room = most_bytes_ - std::ssize(sealed);
  if (pread(size_file, &held, sizeof held, 0) != sizeof held || held < 0 || held > room)
    held = Trim(room - room / 8);
  held += std::ssize(sealed);
  if (pwrite(size_file, &held, sizeof held, 0) != sizeof held) return;

  const fs::path draft = folder_ / "draft";
  fs::create_directory(folder_ / object, error);
  std::ofstream file(draft, std::ios::binary);
  if (file.write(sealed.data(), std::ssize(sealed)).flush())
    fs::rename(draft, PathOf(object, block), error);
}

void BlockCache::Remove(const std::string& object) const {
  std::error_code error;
  fs::remove_all(folder_ / object, error);
}

std::int64_t BlockCache::Trim(std::int64_t to_bytes) const {
  std::vector<std::tuple<fs::file_time_type, std::string, std::int64_t>> blocks;
  std::int64_t held = 0;
  std::error_code error;
  std::error_code unlisted;
  for (fs::recursive_directory_iterator it(folder_, unlisted), end; it != end;
       it.increment(unlisted)) {
    const auto size = static_cast<std::int64_t>(it->file_size(error));
    if (it.depth() == 0 || error) continue;
    blocks.emplace_back(it->last_write_time(error), it->path().native(), size);
    held += size;
  }
  std::ranges::sort(blocks);
  for (const auto& [used, path, size] : blocks) {
    if (held <= to_bytes) break;
    if (fs::remove(path, error)) held -= size;
    fs::remove(fs::path(path).parent_path(), error);  // If that was its last.
  }
  return held;
}

}  // namespace viva
