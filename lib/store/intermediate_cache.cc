// An intermediate is the side file intermediates/MODEL/PICTURE/FRAME-EDITS. Its time of
// modification is that of its last use. A draft that a crash has left lies beside it, under a name
// that begins alike, and so is evicted and erased as any other.

#include "store/intermediate_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "core/digest.h"
#include "core/packing.h"
#include "core/status.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIntermediatesFolder = "intermediates";
constexpr std::size_t kTagLength = 32;
// The files are counted again, and evicted, in steps of this share of the limit.
constexpr std::int64_t kStepsOfLimit = 16;

std::string TagOf(std::string_view text) {
  return Hasher().AddBytes(text).FinishHex().substr(0, kTagLength);
}

std::string PictureFolderName(const Segment& segment) {
  return absl::StrCat(TagOf(segment.fingerprint), "-", segment.picture_revision);
}

std::vector<fs::directory_entry> EntriesOfFolder(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
    entries.push_back(*entry);
  return entries;
}

// Links and other names are passed over, so that nothing but our own files is ever removed.
std::vector<fs::path> TaggedFoldersIn(const fs::path& folder) {
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : EntriesOfFolder(folder)) {
    const std::string tag = entry.path().filename().string().substr(0, kTagLength);
    if (std::error_code error; tag.size() == kTagLength &&
                               std::ranges::all_of(tag, absl::ascii_isxdigit) &&
                               !entry.is_symlink(error) && entry.is_directory(error))
      folders.push_back(entry.path());
  }
  return folders;
}

struct IntermediateFile {
  fs::path path;
  std::int64_t bytes = 0;
  std::pair<std::int64_t, std::int64_t> used;  // Seconds and nanoseconds.
};

void ListIntermediates(const fs::path& model_folder, std::vector<IntermediateFile>& files) {
  for (const fs::path& folder : TaggedFoldersIn(model_folder)) {
    for (const fs::directory_entry& entry : EntriesOfFolder(folder)) {
      if (struct stat status{}; lstat(entry.path().c_str(), &status) == 0)
        files.push_back(
            {entry.path(), status.st_size, {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}});
    }
  }
}

IntermediateCache::Inventory InventoryOfModel(const fs::path& model_folder) {
  std::vector<IntermediateFile> files;
  ListIntermediates(model_folder, files);
  IntermediateCache::Inventory inventory;
  for (const IntermediateFile& file : files) {
    inventory.pictures += !file.path.has_extension();  // A draft has one.
    inventory.bytes += file.bytes;
  }
  return inventory;
}

// The kernel's own stamps are too coarse to order the files of one query.
void MarkUsed(const fs::path& file) {
  std::error_code error;
  fs::last_write_time(file, fs::file_time_type::clock::now(), error);
}

}  // namespace

IntermediateKey::IntermediateKey(std::string_view version, const Segment& segment,
                                 std::int64_t frame, std::string_view edits)
    : name_(absl::StrCat(kIntermediatesFolder, "/", TagOf(version), "/", PictureFolderName(segment),
                         "/", frame, "-", edits.empty() ? "whole" : TagOf(edits))) {}

bool IntermediateCache::Has(const IntermediateKey& key) const {
  return access_ != Access::kNone && files_.SizeOf(key.name()).has_value();
}

Intermediate IntermediateCache::Get(const IntermediateKey& key) const {
  std::optional<std::string> sealed =
      access_ == Access::kNone ? std::nullopt : files_.Read(key.name());
  if (!sealed || sealed->empty()) return nullptr;
  const std::optional<std::string_view> bytes = Unseal(*sealed);
  if (!bytes) return nullptr;
  if (access_ == Access::kWrite) MarkUsed(files_.PathOf(key.name()));
  sealed->resize(bytes->size());
  return std::make_shared<const std::string>(*std::move(sealed));
}

void IntermediateCache::Put(const IntermediateKey& key, std::string bytes) {
  if (access_ != Access::kWrite || !files_.MakeFolder().ok()) return;
  const std::string sealed = Seal(std::move(bytes));
  const std::int64_t size = std::ssize(sealed);
  const MutexLock lock(mutex_);
  // Other processes write too, which only a new count shows.
  if (!counted_ || *counted_ + written_ + size > most_bytes_ ||
      written_ > most_bytes_ / kStepsOfLimit || DiskShortfall() > 0)
    Evict(size);
  if (size > most_bytes_ || DiskShortfall() > 0) return;
  const fs::path file = files_.PathOf(key.name());
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (!files_.Replace(key.name(), sealed).ok()) return;
  MarkUsed(file);
  written_ += size;
}

bool IntermediateCache::MakeRoom() {
  if (access_ != Access::kWrite || ModelFolders().empty() || DiskShortfall() == 0) return false;
  const MutexLock lock(mutex_);
  Evict(0);
  return true;
}

std::int64_t IntermediateCache::DiskShortfall() const {
  constexpr std::uintmax_t kLargestReserve = std::uintmax_t{1} << 30;
  std::error_code error;
  const fs::space_info disk = fs::space(files_.PathOf(""), error);
  const std::uintmax_t reserve = std::min(kLargestReserve, disk.capacity / 20);
  return error || disk.available >= reserve ? 0
                                            : static_cast<std::int64_t>(reserve - disk.available);
}

void IntermediateCache::Evict(std::int64_t wanted) {
  std::vector<IntermediateFile> files;
  for (const fs::path& folder : ModelFolders()) ListIntermediates(folder, files);
  std::int64_t total = 0;
  for (const IntermediateFile& file : files) total += file.bytes;
  const std::int64_t shortfall = DiskShortfall();
  const std::int64_t room = shortfall > 0 ? std::min(most_bytes_, total - shortfall) : most_bytes_;
  if (wanted > most_bytes_) wanted = 0;  // It will not be stored.
  if (total + wanted > room) {
    std::ranges::sort(files, {}, &IntermediateFile::used);
    for (const IntermediateFile& file : files) {
      if (total <= room - std::max(wanted, room / kStepsOfLimit)) break;
      std::error_code error;
      fs::remove(file.path, error);
      if (!error) total -= file.bytes;
      fs::remove(file.path.parent_path(), error);  // This fails unless the folder is empty.
    }
  }
  counted_ = total;
  written_ = 0;
}

std::vector<fs::path> IntermediateCache::ModelFolders() const {
  return TaggedFoldersIn(files_.PathOf(kIntermediatesFolder));
}

IntermediateCache::Inventory IntermediateCache::TakeInventory(std::string_view version) const {
  const fs::path folder = files_.PathOf(kIntermediatesFolder);
  return folder.empty() ? Inventory() : InventoryOfModel(folder / TagOf(version));
}

std::int64_t IntermediateCache::Drop(std::optional<std::string_view> version) {
  std::int64_t freed = 0;
  for (const fs::path& folder : ModelFolders()) {
    if (access_ != Access::kWrite || (version && folder.filename() != TagOf(*version))) continue;
    freed += InventoryOfModel(folder).bytes;
    std::error_code error;
    fs::remove_all(folder, error);
  }
  return freed;
}

void IntermediateCache::KeepOnly(const Catalog& catalog) {
  const std::vector<fs::path> folders = ModelFolders();
  if (access_ != Access::kWrite || folders.empty()) return;
  std::set<std::string> models;
  for (const ModelEntry& model : catalog.models) models.insert(TagOf(model.version));
  std::set<std::string> pictures;
  for (const Table& table : catalog.tables) {
    for (const Video& video : table.videos) pictures.insert(PictureFolderName(video.segment));
  }
  std::error_code error;
  for (const fs::path& model : folders) {
    for (const fs::path& picture : TaggedFoldersIn(model)) {
      if (!models.contains(model.filename()) || !pictures.contains(picture.filename()))
        fs::remove_all(picture, error);
    }
    fs::remove(model, error);  // This fails unless the folder is empty.
  }
}

absl::StatusOr<std::int64_t> IntermediateCache::Erase(
    const Segment& segment, absl::FunctionRef<bool(std::size_t frame)> test) {
  std::int64_t erased = 0;
  for (const fs::path& model : ModelFolders()) {
    // A query of another process may have written under an earlier revision.
    for (Segment revised = segment; revised.picture_revision >= 0; --revised.picture_revision) {
      const fs::path folder = model / PictureFolderName(revised);
      std::error_code error;
      if (fs::is_symlink(folder, error)) continue;
      for (const fs::directory_entry& entry : EntriesOfFolder(folder)) {
        const std::string name = entry.path().filename();
        std::size_t frame = 0;
        std::from_chars(name.data(), name.data() + name.size(), frame);
        if (revised.picture_revision == segment.picture_revision && !test(frame)) continue;
        erased += fs::remove(entry.path(), error);
        if (error)
          return StorageError("cannot erase ", entry.path().string(), ": ", error.message());
      }
      fs::remove(folder, error);  // This fails unless the folder is empty.
    }
  }
  return erased;
}

}  // namespace viva
