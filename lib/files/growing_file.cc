#include "files/growing_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "core/status.h"

namespace viva {
namespace {

absl::Status Unwritable(const std::string& path,
                        std::error_code error = {errno, std::generic_category()}) {
  return StorageError("cannot write ", path, ": ", error.message());
}

bool WriteAt(int descriptor, std::int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno != EINTR) return false;
    offset += std::max<ssize_t>(written, 0);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

}  // namespace

absl::StatusOr<std::unique_ptr<GrowingFile>> GrowingFile::Create(
    const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error) return Unwritable(path.parent_path(), error);
  std::string name = path;
  for (int number = 2;; ++number) {
    const int descriptor = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      SyncFolder(path.parent_path());
      return std::unique_ptr<GrowingFile>(new GrowingFile(name, descriptor));
    }
    if (errno != EEXIST) return Unwritable(name);
    name = path.parent_path() /
           absl::StrCat(path.stem().string(), "_", number, path.extension().string());
  }
}

GrowingFile::~GrowingFile() { close(descriptor_); }

absl::Status GrowingFile::Append(std::string_view bytes) {
  if (!WriteAt(descriptor_, size_, bytes) || fdatasync(descriptor_) != 0) return Unwritable(path_);
  size_ += std::ssize(bytes);
  return absl::OkStatus();
}

absl::Status CopyRanges(const std::string& from, const std::string& to,
                        std::span<const ByteRange> ranges, absl::FunctionRef<absl::Status()> poll) {
  const auto source = OpenRanges(from, {ranges.begin(), ranges.end()});
  RETURN_IF_ERROR(Prefixed(source.status(), "cannot read ", from, ": "));
  const int descriptor = open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return Unwritable(to);
  const absl::Cleanup cleanup = [&] { close(descriptor); };
  std::string bytes;
  std::int64_t copied = 0;
  for (const auto& [begin, end] : ranges) {
    for (std::int64_t at = begin; at < end; at += std::ssize(bytes), copied += std::ssize(bytes)) {
      RETURN_IF_ERROR(poll());
      bytes.resize(std::min<std::int64_t>(1 << 20, end - at));
      const absl::StatusOr<std::size_t> count = (*source)->Read(copied, bytes);
      RETURN_IF_ERROR(Prefixed(count.status(), "cannot read ", from, ": "));
      if (!WriteAt(descriptor, at, std::string_view(bytes).substr(0, *count)))
        return Unwritable(to);
    }
  }
  return fdatasync(descriptor) == 0 ? absl::OkStatus() : Unwritable(to);
}

void SyncFolder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

absl::Status BlankRanges(const std::string& path, std::span<const ByteRange> ranges) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return Unwritable(path);
  const absl::Cleanup cleanup = [&] { close(descriptor); };
  for (const auto& [begin, end] : ranges) {
    if (fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, begin, end - begin) == 0)
      continue;
    const std::string zeros(1 << 20, '\0');
    for (std::int64_t at = begin; at < end; at += std::ssize(zeros)) {
      if (!WriteAt(descriptor, at, std::string_view(zeros).substr(0, end - at)))
        return Unwritable(path);
    }
  }
  return fdatasync(descriptor) == 0 ? absl::OkStatus() : Unwritable(path);
}

}  // namespace viva
