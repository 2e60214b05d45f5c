#include "files/content_hash.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::int64_t kRanges = 16;
constexpr std::int64_t kRangeBytes = 32 << 10;
// A reader that skips no more is taken to be going through the file, and the gap is read for it. A
// remote file's gap lies in blocks that are fetched anyway.
constexpr std::int64_t kLongestLocalGap = 16 << 20;
constexpr std::int64_t kLongestRemoteGap = 64 << 10;

bool IsContentHash(std::string_view validator) {
  constexpr std::ptrdiff_t kDigitsOfMd5 = 32;
  absl::ConsumePrefix(&validator, "\"");
  return std::ranges::find_if_not(validator, absl::ascii_isxdigit) - validator.begin() >=
         kDigitsOfMd5;
}

}  // namespace

absl::StatusOr<std::string> SampleOf(const ByteSource& source) {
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

std::string KeyOfStamp(std::string_view address, const FileStamp& stamp) {
  const auto [size, modified, changed, inode] = stamp;
  return Hasher().Add(address).Add(size).Add(modified).Add(changed).Add(inode).Finish();
}

std::string RemoteFingerprint(std::string_view address, std::string_view sample,
                              std::string_view validator) {
  const std::string_view scope = IsContentHash(validator) ? "" : address;
  return Hasher().Add("remote").Add(sample).Add(validator).Add(scope).Finish();
}

std::string KeyOfTrack(std::string_view key, int track) {
  return track == 0 ? std::string(key) : Hasher().Add("track").Add(key).Add(track).Finish();
}

HashingSource::HashingSource(std::shared_ptr<const ByteSource> source,
                             std::function<absl::Status()> poll)
    : source_(std::move(source)), poll_(std::move(poll)) {
  hasher_.Add(source_->stamp().size);
}

void HashingSource::Append(std::string_view bytes) const {
  constexpr std::size_t kBlockBytes = 2 << 20;
  next_block_ += bytes;
  hashed_ += std::ssize(bytes);
  if (next_block_.size() < kBlockBytes) return;
  if (hashing_.valid()) hashing_.get();
  block_.swap(next_block_);
  next_block_.clear();
  hashing_ = std::async([this] { hasher_.AddBytes(block_); });
}

absl::Status HashingSource::HashUpTo(std::int64_t end) const {
  constexpr std::int64_t kBytesARead = 256 << 10;
  std::string bytes;
  while (hashed_ < end) {
    RETURN_IF_ERROR(poll_());
    bytes.resize(std::min(kBytesARead, end - hashed_));
    ASSIGN_OR_RETURN(const std::size_t count, source_->Read(hashed_, bytes));
    if (count < bytes.size()) return MediaError("it changed while it was being read");
    Append(bytes);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::size_t> HashingSource::Read(std::int64_t offset, std::span<char> buffer) const {
  ASSIGN_OR_RETURN(const std::size_t count, source_->Read(offset, buffer));
  const std::int64_t end = offset + static_cast<std::int64_t>(count);
  const MutexLock lock(mutex_);
  if (count == 0 || end <= hashed_ ||
      offset - hashed_ > (is_remote() ? kLongestRemoteGap : kLongestLocalGap))
    return count;
  RETURN_IF_ERROR(HashUpTo(offset));
  Append(std::string_view(buffer.data(), count).substr(hashed_ - offset));
  return count;
}

absl::StatusOr<std::string> HashingSource::Digest() const {
  const MutexLock lock(mutex_);
  if (is_remote() && stamp().size - hashed_ > kLongestRemoteGap) return "";
  RETURN_IF_ERROR(HashUpTo(stamp().size));
  if (hashing_.valid()) hashing_.get();
  return hasher_.AddBytes(next_block_).Finish();
}

}  // namespace viva
