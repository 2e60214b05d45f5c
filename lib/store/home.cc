#include "store/home.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <random>

#include "absl/strings/str_cat.h"

namespace viva {

namespace fs = std::filesystem;

Home::Home(const fs::path& database) {
  std::error_code error;
  if (!database.empty()) {
    database_ = fs::absolute(database, error);
    // Dropping "link/.." would change which file is meant.
    if (fs::equivalent(database_, database_.lexically_normal(), error))
      database_ = database_.lexically_normal();
  }
  // An inode is used again once its file is deleted, and the time of birth tells the two apart.
  struct statx info{};
  const bool is_born = statx(AT_FDCWD, database_.c_str(), 0, STATX_INO | STATX_BTIME, &info) == 0 &&
                       (info.stx_mask & STATX_BTIME) != 0;
  std::random_device random;
  identity_ =
      is_born ? absl::StrCat(info.stx_ino, "-", info.stx_btime.tv_sec, "-", info.stx_btime.tv_nsec)
              : absl::StrCat(random(), "-", random());
}

fs::path Home::Recordings() const {
  return database_.empty() ? fs::path() : fs::path(database_) += "-recordings";
}

std::string Home::RelativePathOf(const fs::path& file) const {
  return file.lexically_relative(database_.parent_path());
}

std::string Home::Locate(const fs::path& made, const std::string& relative_path) const {
  if (database_.empty()) return made;
  for (const fs::path& file : {Recordings() / made.filename(),
                               (database_.parent_path() / relative_path).lexically_normal()}) {
    if (std::error_code error; fs::is_regular_file(file, error)) return file;
  }
  return made;
}

}  // namespace viva
