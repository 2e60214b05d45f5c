#include "files/byte_source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/status.h"

namespace viva {
namespace {

absl::Status SystemError() { return MediaError(std::generic_category().message(errno)); }

FileStamp ToStamp(const struct stat& info) {
  return {info.st_size, absl::ToUnixNanos(absl::TimeFromTimespec(info.st_mtim)),
          absl::ToUnixNanos(absl::TimeFromTimespec(info.st_ctim)),
          static_cast<std::int64_t>(info.st_ino)};
}

class File final : public ByteSource {
 public:
  File(int descriptor, FileStamp stamp) : descriptor_(descriptor), stamp_(stamp) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override { close(descriptor_); }

  static absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& path) {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) return SystemError();
    if (!S_ISREG(info.st_mode)) return MediaError("it is not a regular file");
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return SystemError();
    return std::make_shared<const File>(descriptor, ToStamp(info));
  }

  FileStamp stamp() const override { return stamp_; }

  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override {
    ASSIGN_OR_RETURN(const std::size_t done, ReadAsItIs(offset, buffer));
    // Else frames of the new content would be cached under the fingerprint of the old. The ctime is
    // left out, since it also changes when the file is renamed.
    struct stat info{};
    if (fstat(descriptor_, &info) != 0) return SystemError();
    if (info.st_size != stamp_.size || ToStamp(info).modified != stamp_.modified)
      return MediaError("it changed while it was being read");
    return done;
  }

  absl::StatusOr<std::size_t> ReadAsItIs(std::int64_t offset, std::span<char> buffer) const {
    const std::int64_t wanted = std::ssize(buffer);
    std::int64_t done = 0;
    while (done < wanted) {
      const ssize_t count = pread(descriptor_, buffer.data() + done, wanted - done, offset + done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return SystemError();
      done += std::max<ssize_t>(count, 0);
    }
    return done;
  }

 private:
  int descriptor_;
  FileStamp stamp_;
};

class RangesOfFile final : public ByteSource {
 public:
  RangesOfFile(std::shared_ptr<const File> file, std::vector<ByteRange> ranges)
      : file_(std::move(file)), ranges_(std::move(ranges)) {
    for (const auto& [begin, end] : ranges_) ends_.push_back(size_ += end - begin);
  }

  FileStamp stamp() const override { return {size_}; }

  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override {
    std::size_t done = 0;
    for (auto end = std::ranges::upper_bound(ends_, offset);
         end != ends_.end() && done < buffer.size(); ++end) {
      const std::int64_t left = *end - offset - static_cast<std::int64_t>(done);
      const std::span<char> part =
          buffer.subspan(done, std::min<std::size_t>(left, buffer.size() - done));
      ASSIGN_OR_RETURN(const std::size_t count,
                       file_->ReadAsItIs(ranges_[end - ends_.begin()].end - left, part));
      done += count;
      if (count < part.size()) break;
    }
    return done;
  }

 private:
  std::shared_ptr<const File> file_;
  std::vector<ByteRange> ranges_;
  std::vector<std::int64_t> ends_;  // Where each range ends, as an offset in this source.
  std::int64_t size_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenFile(const std::string& path) {
  return File::Open(path);
}

absl::StatusOr<std::shared_ptr<const ByteSource>> OpenRanges(const std::string& path,
                                                             std::vector<ByteRange> ranges) {
  ASSIGN_OR_RETURN(std::shared_ptr<const File> file, File::Open(path));
  return std::make_shared<const RangesOfFile>(std::move(file), std::move(ranges));
}

std::optional<FileStamp> StampOf(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0 ? std::optional(ToStamp(info)) : std::nullopt;
}

}  // namespace viva
