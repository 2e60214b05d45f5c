// Footage::CheckTargets, which keeps an export from overwriting the database or its inputs.

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "core/status.h"
#include "engine/result_data.h"
#include "files/sidecars.h"
#include "files/url.h"
#include "viva/footage.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

absl::Status IsAnInput(const fs::path& target, std::string_view what) {
  return QueryError(target.string(), " is ", what, ", and is not replaced; choose another name");
}

// Resolves all links, even a last one that leads to no file yet.
fs::path RealPath(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, error); ++i)
    path = path.parent_path() / fs::read_symlink(path, error);
  return fs::weakly_canonical(fs::absolute(path), error);
}

// The targets that exist, by device and inode, which all names of a file share.
class Targets {
 public:
  explicit Targets(std::span<const fs::path> paths) {
    for (const fs::path& path : paths) {
      if (const std::optional<FileId> id = IdOf(path)) existing_.emplace(*id, &path);
    }
  }

  bool empty() const { return existing_.empty(); }

  absl::Status Protect(const fs::path& input, std::string_view what) const {
    const std::optional<FileId> id = IdOf(input);
    const auto found = id ? existing_.find(*id) : existing_.end();
    return found == existing_.end() ? absl::OkStatus() : IsAnInput(*found->second, what);
  }

  // Protects a file, or the files directly in a folder.
  absl::Status ProtectAll(const fs::path& input, std::string_view what) const {
    std::error_code error;
    for (fs::directory_iterator it(input, error), end; it != end; it.increment(error))
      RETURN_IF_ERROR(Protect(it->path(), what));
    return Protect(input, what);
  }

 private:
  using FileId = std::pair<dev_t, ino_t>;

  static std::optional<FileId> IdOf(const fs::path& path) {
    struct stat facts{};
    if (stat(path.c_str(), &facts) != 0) return std::nullopt;
    return FileId(facts.st_dev, facts.st_ino);
  }

  std::map<FileId, const fs::path*> existing_;
};

// These names are the database's even while it has no such file.
absl::Status ProtectDatabase(const fs::path& database, std::span<const fs::path> paths,
                             const Targets& targets) {
  const std::string what = "a file of the database " + database.string();
  std::vector<std::string> own;
  for (const char* suffix : {"", "-wal", "-shm", "-journal", "-files", "-recordings"}) {
    for (const fs::path& name : {database, RealPath(database)}) {
      own.push_back(RealPath(name.native() + suffix).native() + "/");
      if (!targets.empty()) RETURN_IF_ERROR(targets.ProtectAll(name.native() + suffix, what));
    }
  }
  for (const fs::path& path : paths) {
    const std::string real = RealPath(path).native() + "/";
    if (std::ranges::any_of(own, [&](const std::string& name) { return real.starts_with(name); }))
      return IsAnInput(path, what);
  }
  return absl::OkStatus();
}

absl::Status ProtectInputs(const Catalog& catalog, Files& files, const Targets& targets,
                           bool are_exports) {
  SidecarFinder sidecars(files);
  for (const Table* table : catalog.AllTables()) {
    RETURN_IF_ERROR(targets.Protect(table->imported_from, "the source of " + table->name));
    for (const Video& video : table->videos) {
      if (IsUrl(video.source)) continue;
      RETURN_IF_ERROR(targets.Protect(video.Address(), "a video of " + table->name));
      if (are_exports && video.transcript == video.segment.transcript) continue;
      for (const std::string& sidecar :
           sidecars.For(video.Address()).value_or(std::vector<std::string>()))
        RETURN_IF_ERROR(targets.Protect(sidecar, "a subtitle file of " + video.source));
    }
  }
  for (const ModelEntry& model : catalog.models)
    RETURN_IF_ERROR(
        targets.ProtectAll(PackageFolder(model.source), "a file of the model " + model.name));
  return absl::OkStatus();
}

}  // namespace

absl::Status Footage::CheckTargets(std::span<const fs::path> paths, bool are_exports) const {
  return Catching(kStorageError, [&]() -> absl::Status {
    for (const fs::path& path : paths) {
      if (absl::StrContains(path.native(), '\0'))
        return QueryError("a path cannot hold a NUL character");
    }
    const Targets targets(paths);
    if (!data().database.empty()) RETURN_IF_ERROR(ProtectDatabase(data().database, paths, targets));
    if (targets.empty() || !data().inputs) return absl::OkStatus();
    const std::shared_ptr<Store> store = data().OpenStore();
    const VideoSource video_source = data().VideoSourceWith(store);
    RETURN_IF_ERROR(ProtectInputs(*data().inputs, *video_source.files, targets, are_exports));
    if (!store) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto newest, store->catalog.Newest());
    if (newest == data().inputs) return absl::OkStatus();
    return ProtectInputs(*newest, *video_source.files, targets, are_exports);
  });
}

}  // namespace viva
