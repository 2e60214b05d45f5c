#include "files/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/digest.h"
#include "core/status.h"

namespace viva {
namespace {

// These define the fingerprint, so they are part of the file format.
constexpr std::int64_t kRanges = 16;
constexpr std::int64_t kRangeBytes = 32 << 10;

absl::Status SystemError() { return MediaError(std::generic_category().message(errno)); }

FileStamp ToStamp(const struct stat& info) {
  return {info.st_size, absl::ToUnixNanos(absl::TimeFromTimespec(info.st_mtim))};
}

class File final : public ByteSource {
 public:
  File(int descriptor, FileStamp stamp) : descriptor_(descriptor), stamp_(stamp) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override { close(descriptor_); }

  FileStamp stamp() const override { return stamp_; }

  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override {
    const std::int64_t wanted = std::ssize(buffer);
    std::int64_t done = 0;
    while (done < wanted) {
      const ssize_t count = pread(descriptor_, buffer.data() + done, wanted - done, offset + done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return SystemError();
      done += std::max<ssize_t>(count, 0);
    }
    // Else frames of the new content would be cached under the fingerprint of the old.
    struct stat info{};
    if (fstat(descriptor_, &info) != 0) return SystemError();
    if (ToStamp(info) != stamp_) return MediaError("it changed while it was being read");
    return done;
  }

 private:
  int descriptor_;
  FileStamp stamp_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenFile(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return SystemError();
  if (!S_ISREG(info.st_mode)) return MediaError("it is not a regular file");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return SystemError();
  return std::make_shared<const File>(descriptor, ToStamp(info));
}

std::optional<FileStamp> StampOf(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? std::optional(ToStamp(info)) : std::nullopt;
}

absl::StatusOr<std::string> Fingerprint(const ByteSource& source) {
  const std::int64_t size = source.stamp().size;
  const bool whole = size <= kHashWholeUpTo;
  std::vector<ByteRange> ranges;
  for (std::int64_t i = 0; whole ? i * kRangeBytes < size : i < kRanges; ++i) {
    const std::int64_t offset = whole ? i * kRangeBytes : (size - kRangeBytes) * i / (kRanges - 1);
    ranges.push_back({offset, offset + kRangeBytes});
  }
  source.WillRead(ranges);
  Hasher hasher;
  hasher.Add(size);
  std::string bytes(kRangeBytes, '\0');
  for (const ByteRange& range : ranges) {
    ASSIGN_OR_RETURN(const std::size_t count, source.Read(range.begin, bytes));
    hasher.AddBytes({bytes.data(), count});
  }
  return hasher.Finish();
}

}  // namespace viva
