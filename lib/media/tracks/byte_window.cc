#include "media/tracks/byte_window.h"

#include <algorithm>

namespace viva {

absl::Status ByteWindow::failure() const {
  const MutexLock lock(mutex_);
  return failure_;
}

FileStamp ByteWindow::stamp() const {
  FileStamp stamp = whole_->stamp();
  stamp.size = range_.end - range_.begin;
  return stamp;
}

absl::StatusOr<std::size_t> ByteWindow::Read(std::int64_t offset, std::span<char> buffer) const {
  const std::int64_t left = range_.end - range_.begin - offset;
  if (left <= 0) return 0;
  absl::StatusOr<std::size_t> count =
      whole_->Read(range_.begin + offset, buffer.first(std::min(left, std::ssize(buffer))));
  if (count.ok()) return count;
  const MutexLock lock(mutex_);
  failure_.Update(count.status());
  return count;
}

void ByteWindow::WillRead(const std::vector<ByteRange>& ranges) const {
  whole_->WillRead(InWhole(ranges));
}

absl::Status ByteWindow::Fetch(const std::vector<ByteRange>& ranges) const {
  return whole_->Fetch(InWhole(ranges));
}

std::vector<ByteRange> ByteWindow::InWhole(std::vector<ByteRange> ranges) const {
  const auto place = [&](std::int64_t offset) {
    return range_.begin + std::min(offset, range_.end - range_.begin);
  };
  for (ByteRange& range : ranges) range = {place(range.begin), place(range.end)};
  return ranges;
}

}  // namespace viva
