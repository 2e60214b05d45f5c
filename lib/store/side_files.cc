#include "store/side_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/status.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& path,
                         std::error_code error = {errno, std::generic_category()}) {
  return StorageError("cannot write ", path.string(), ": ", error.message());
}

// Closing alone would leave the lock to a forked child.
void Unlock(int descriptor) {
  flock(descriptor, LOCK_UN);
  close(descriptor);
}

absl::StatusOr<std::int64_t> AppendTo(const fs::path& file, std::string_view bytes) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return CannotWrite(file);
  const absl::Cleanup unlock = [&] { Unlock(descriptor); };
  while (flock(descriptor, LOCK_EX) != 0) {
    if (errno != EINTR) return CannotWrite(file);
  }
  const std::int64_t begin = lseek(descriptor, 0, SEEK_END);
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return CannotWrite(file);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return begin;
}

}  // namespace

SideFiles::SideFiles(const fs::path& database) : home_(database), is_temporary_(database.empty()) {
  if (!is_temporary_) folder_ = fs::path(home_.database()) += "-files";
}

absl::StatusOr<fs::path> SideFiles::RecordingsFolder() {
  if (!is_temporary_) return home_.Recordings();
  RETURN_IF_ERROR(MakeFolder());
  return PathOf("recordings");
}

SideFiles::~SideFiles() {
  if (std::error_code error; is_temporary_ && !folder_.empty()) fs::remove_all(folder_, error);
}

fs::path SideFiles::PathOf(std::string_view name) const {
  const MutexLock lock(mutex_);
  return folder_.empty() ? fs::path() : folder_ / name;
}

std::optional<std::int64_t> SideFiles::SizeOf(std::string_view name) const {
  std::error_code error;
  const auto size = static_cast<std::int64_t>(fs::file_size(PathOf(name), error));
  return error ? std::nullopt : std::optional(size);
}

std::optional<std::string> SideFiles::Read(std::string_view name) const {
  std::ifstream file(PathOf(name), std::ios::binary);
  std::string content(SizeOf(name).value_or(0), '\0');
  if (!file.read(content.data(), std::ssize(content))) return std::nullopt;
  return content;
}

absl::Status SideFiles::Replace(std::string_view name, std::string_view content) {
  RETURN_IF_ERROR(MakeFolder());
  const fs::path draft = PathOf(absl::StrCat(name, ".", std::random_device()()));
  std::error_code error;
  const absl::Cleanup cleanup = [&] { fs::remove(draft, error); };
  RETURN_IF_ERROR(AppendTo(draft, content).status());
  fs::rename(draft, PathOf(name), error);
  return error ? CannotWrite(PathOf(name), error) : absl::OkStatus();
}

absl::StatusOr<std::int64_t> SideFiles::Append(std::string_view name, std::string_view bytes) {
  RETURN_IF_ERROR(MakeFolder());
  return AppendTo(PathOf(name), bytes);
}

std::int64_t SideFiles::BytesOf(std::string_view prefix) const {
  std::int64_t bytes = 0;
  for (const std::string& name : Names())
    bytes += name.starts_with(prefix) ? SizeOf(name).value_or(0) : 0;
  return bytes;
}

std::int64_t SideFiles::Remove(absl::FunctionRef<bool(std::string_view name)> test) {
  std::int64_t freed = 0;
  for (const std::string& name : Names()) {
    const std::int64_t size = SizeOf(name).value_or(0);
    if (std::error_code error; test(name) && fs::remove(PathOf(name), error)) freed += size;
  }
  return freed;
}

absl::StatusOr<std::shared_ptr<void>> SideFiles::LockRecordings(
    bool is_shared, absl::FunctionRef<absl::Status()> poll) {
  MakeFolder().IgnoreError();
  const int descriptor = open(PathOf("lock").c_str(), O_RDONLY | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) return nullptr;  // The storage is read-only, or too full for a backup.
  std::shared_ptr<void> lock(nullptr, [descriptor](void*) { Unlock(descriptor); });
  while (flock(descriptor, (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0 &&
         errno == EWOULDBLOCK) {
    RETURN_IF_ERROR(poll());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return lock;
}

std::vector<std::string> SideFiles::Names() const {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator file(PathOf(""), error), end; file != end; file.increment(error))
    names.push_back(file->path().filename());
  return names;
}

absl::Status SideFiles::MakeFolder() {
  const MutexLock lock(mutex_);
  std::error_code error;
  if (folder_.empty()) {
    std::string name = fs::temp_directory_path(error) / "viva-XXXXXX";
    if (!mkdtemp(name.data())) return CannotWrite(name);
    folder_ = name;
  }
  fs::create_directory(folder_, error);
  return error ? CannotWrite(folder_, error) : absl::OkStatus();
}

}  // namespace viva
