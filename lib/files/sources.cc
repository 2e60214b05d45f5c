#include "files/sources.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"
#include "files/sidecars.h"
#include "files/url.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

class Finder {
 public:
  explicit Finder(fs::path database) : database_(std::move(database)) {}

  // Adds what `path`, followed by the parts of the pattern from `next` on, stands for.
  void Match(const fs::path& path, fs::path::iterator next, const fs::path::iterator& end) {
    if (next == end) return Add(path);
    const fs::path part = *next;
    const fs::path::iterator here = next++;
    if (Exists(path / part)) return Match(path / part, next, end);
    if (part == "**") Match(path, next, end);
    for (const fs::path& child : Children(path)) {
      if (part == "**") {
        if (IsFolder(child) && FirstVisit(child, searched_)) Match(child, here, end);
      } else if (!fnmatch(part.c_str(), child.filename().c_str(), FNM_NOESCAPE | FNM_CASEFOLD)) {
        Match(child, next, end);
      }
    }
  }

  const std::set<std::string>& files() const { return files_; }

 private:
  void Add(const fs::path& path) {
    if (!IsFolder(path)) {
      files_.insert(path.string());
    } else if (FirstVisit(path, added_)) {
      for (const fs::path& child : Children(path)) Add(child);
    }
  }

  // Links can make folders a loop.
  static bool FirstVisit(const fs::path& folder, std::set<fs::path>& visited) {
    std::error_code error;
    return visited.insert(fs::canonical(folder, error)).second;
  }

  bool IsOfDatabase(const fs::path& path) const {
    const std::string name = path.filename();
    const std::string own = database_.filename();
    constexpr auto kEndings =
        std::to_array<std::string_view>({"", "-wal", "-shm", "-files", "-recordings"});
    std::error_code error;
    return name.starts_with(own) && std::ranges::count(kEndings, name.substr(own.size())) != 0 &&
           fs::equivalent(path.parent_path(), database_.parent_path(), error);
  }

  std::vector<fs::path> Children(const fs::path& folder) {
    std::vector<fs::path> children;
    std::error_code error;
    for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error)) {
      if (!IsIgnoredFile(it->path()) && !IsOfDatabase(it->path())) children.push_back(it->path());
    }
    // Listed, so that it is reported as unreadable and not passed over.
    if (error && IsFolder(folder)) files_.insert(folder.string());
    std::ranges::sort(children);
    return children;
  }

  const fs::path database_;
  std::set<std::string> files_;
  std::set<fs::path> added_;
  std::set<fs::path> searched_;
};

}  // namespace

bool IsIgnoredFile(const fs::path& path) {
  constexpr auto kExtensions =
      std::to_array<std::string_view>({".viva", ".viva-wal", ".viva-shm", ".viva-files"});
  return path.filename().string().starts_with('.') || HasSubtitleExtension(path) ||
         std::ranges::count(kExtensions, absl::AsciiStrToLower(path.extension().string())) != 0;
}

absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& source,
                                                   const fs::path& database) {
  if (source.empty() || absl::StrContains(source, '\0')) return MediaError("it is not a path");
  fs::path path = source;
  if (!Exists(path)) {
    if (IsUrl(source)) return MediaError("it must be a local file");
    const char* home = std::getenv("HOME");
    if (home && source.starts_with("~/")) path = home + source.substr(1);
  }
  std::error_code error;
  path = fs::absolute(path, error);
  // Dropping "link/.." would change which file is meant.
  if (const fs::path normal = path.lexically_normal();
      !Exists(path) || fs::equivalent(path, normal, error)) {
    path = normal;
  }
  const bool is_glob = !Exists(path) && source.find_first_of("*?[") != std::string::npos;
  if (!is_glob && !Exists(path)) return MediaError("there is no such file or folder");

  Finder finder(database);
  finder.Match({}, path.begin(), path.end());
  if (finder.files().empty())
    return MediaError(is_glob ? "it matches no file" : "it holds no file");
  return std::vector(finder.files().begin(), finder.files().end());
}

}  // namespace viva
