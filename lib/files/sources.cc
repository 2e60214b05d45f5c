#include "files/sources.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "files/file_kinds.h"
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

// Subtitles and databases belong beside videos, and so are not worth reporting.
bool IsExpected(const fs::path& path) {
  const FileKind kind = KindOfFile(path);
  return kind == FileKind::kDatabase || path.filename() == ".viva" ||
         (kind == FileKind::kSubtitles && !path.filename().native().starts_with('.'));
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
        if (IsFolder(child) && !Skips(child) && FirstVisit(child, searched_))
          Match(child, here, end);
      } else if (!fnmatch(part.c_str(), child.filename().c_str(), FNM_NOESCAPE | FNM_CASEFOLD)) {
        if ((next == end || IsFolder(child)) && !Skips(child)) Match(child, next, end);
      }
    }
  }

  Listing listing() const { return {{files_.begin(), files_.end()}, skipped_}; }

 private:
  // Notes the reason, if there is one.
  bool Skips(const fs::path& path) {
    const std::string_view reason = ReasonToSkip(path, IsFolder(path));
    if (!reason.empty()) skipped_.emplace(path, reason);
    return !reason.empty();
  }

  void Add(const fs::path& path) {
    if (!IsFolder(path)) {
      files_.insert(path.string());
    } else if (FirstVisit(path, added_)) {
      for (const fs::path& child : Children(path)) {
        if (!Skips(child)) Add(child);
      }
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
      if (!IsExpected(it->path()) && !IsOfDatabase(it->path())) children.push_back(it->path());
    }
    // Listed, so that it is reported as unreadable and not passed over.
    if (error && IsFolder(folder)) files_.insert(folder.string());
    std::ranges::sort(children);
    return children;
  }

  const fs::path database_;
  std::set<std::string> files_;
  std::map<std::string, std::string> skipped_;
  std::set<fs::path> added_;
  std::set<fs::path> searched_;
};

}  // namespace

absl::StatusOr<Listing> ListFiles(const std::string& source, const fs::path& database) {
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
  Listing listing = finder.listing();
  if (is_glob || IsFolder(path)) SkipCameraFiles(listing);
  RETURN_IF_ERROR(CheckHasFiles(listing, is_glob ? "it matches no file" : "it holds no file"));
  return listing;
}

absl::StatusOr<Listing> SortOutRemoteFiles(const std::string& pattern,
                                           const std::vector<std::string>& addresses) {
  if (addresses.size() == 1 && addresses[0] == pattern) return Listing{addresses};
  // In a chain such as zip://a.mp4::s3://b/c.zip, the first link is the file's own path.
  const auto names_in = [](std::string_view url) -> std::vector<std::string_view> {
    return absl::StrSplit(url.substr(0, IsHttp(url) ? url.size() : url.find("::")), '/');
  };
  const std::vector<std::string_view> named = names_in(pattern);
  Listing listing;
  const auto add = [&](const std::string& address) {
    const std::vector<std::string_view> names = names_in(address);
    for (const std::string_view& name : names) {
      if (std::ranges::count(named, name) != 0) continue;
      const bool is_folder = &name != &names.back();
      if (IsExpected(name)) {
        if (KindOfFile(name) == FileKind::kSubtitles) listing.subtitles.push_back(address);
        return;
      }
      if (const std::string_view reason = ReasonToSkip(name, is_folder); !reason.empty()) {
        const std::size_t end =
            is_folder ? name.data() + name.size() - address.data() : address.size();
        listing.skipped.emplace(address.substr(0, end), reason);
        return;
      }
    }
    listing.files.push_back(address);
  };
  std::ranges::for_each(addresses, add);
  SkipCameraFiles(listing);
  RETURN_IF_ERROR(CheckHasFiles(listing, "it matches no file"));
  return listing;
}

}  // namespace viva
