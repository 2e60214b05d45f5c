#include "media/tracks/join_watcher.h"

#include <algorithm>

#include "core/status.h"

namespace viva {
namespace {

// A demuxer that skips no more is taken to be going through the file, and the gap is read for it.
constexpr std::int64_t kLongestSkip = 256 << 10;

}  // namespace

absl::StatusOr<std::optional<std::int64_t>> JoinWatcher::Finish(const std::stop_token& stop) const {
  const MutexLock lock(mutex_);
  while (!finder_->join && next_ < end_) {
    if (stop.stop_requested()) return Stopped();
    RETURN_IF_ERROR(ReadAndSearch(next_ + kLongestSkip));
  }
  return finder_->join;
}

absl::StatusOr<std::size_t> JoinWatcher::Read(std::int64_t offset, std::span<char> buffer) const {
  const MutexLock lock(mutex_);
  if (finder_->join && offset >= *finder_->join) return 0;
  ASSIGN_OR_RETURN(const std::size_t count, source_->Read(offset, buffer));
  if (offset - next_ <= kLongestSkip) RETURN_IF_ERROR(ReadAndSearch(offset));
  Search({buffer.data(), count}, offset);
  return count;
}

absl::Status JoinWatcher::ReadAndSearch(std::int64_t until) const {
  until = std::min(until, end_);
  if (finder_->join || until <= next_) return absl::OkStatus();
  std::string bytes(until - next_, '\0');
  ASSIGN_OR_RETURN(const std::size_t count, source_->Read(next_, bytes));
  if (count < bytes.size()) return MediaError("it changed while it was being read");
  Search(bytes, next_);
  return absl::OkStatus();
}

void JoinWatcher::Search(std::string_view bytes, std::int64_t offset) const {
  const std::int64_t until = std::min(offset + std::ssize(bytes), end_);
  if (finder_->join || next_ < offset || next_ >= until) return;
  held_ += bytes.substr(next_ - offset, until - next_);
  const std::int64_t first = until - std::ssize(held_);
  const std::size_t done = finder_->Scan(held_, first);
  next_ = std::max(until, first + static_cast<std::int64_t>(done));
  held_.erase(0, done);
}

}  // namespace viva
