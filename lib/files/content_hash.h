#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <string_view>

#include "core/digest.h"
#include "core/mutex.h"
#include "files/byte_source.h"

// What tells one file's content from another's. All of it is part of the file format.
//
// A digest is the hash of a file's size and of all its bytes. A sample covers the size and 16
// ranges alone, so it can show that two files differ, but not that they are the same.

namespace viva {

// Up to this size, the sample covers every byte, and is the digest.
inline constexpr std::int64_t kHashWholeUpTo = 8 << 20;

absl::StatusOr<std::string> SampleOf(const ByteSource& source);

// Names one state of the file at this path or address.
std::string KeyOfStamp(std::string_view address, const FileStamp& stamp);

// The fingerprint of a remote file that is too large to fetch for its digest. A validator speaks of
// one URL alone, unless it is itself a hash of the content, as an object store's ETag is.
std::string RemoteFingerprint(std::string_view address, std::string_view sample,
                              std::string_view validator);

// A file's fingerprint or the key of its stamp, for one of its cameras. The first has the file's.
std::string KeyOfTrack(std::string_view key, int track);

// Hashes a source while it is being read, so that its digest costs no second pass. Hashing takes
// longer than indexing, so it runs on a thread of its own, a block behind the reader.
class HashingSource final : public ByteSource {
 public:
  // A failure of `poll` ends Digest.
  HashingSource(std::shared_ptr<const ByteSource> source, std::function<absl::Status()> poll);

  // Reads what is not hashed yet. It is empty for a remote source of which that is much.
  absl::StatusOr<std::string> Digest() const;

  FileStamp stamp() const override { return source_->stamp(); }
  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override;
  bool is_remote() const override { return source_->is_remote(); }
  void WillRead(const std::vector<ByteRange>& ranges) const override { source_->WillRead(ranges); }
  absl::Status Fetch(const std::vector<ByteRange>& ranges) const override {
    return source_->Fetch(ranges);
  }

 private:
  absl::Status HashUpTo(std::int64_t end) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Append(std::string_view bytes) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<const ByteSource> source_;
  const std::function<absl::Status()> poll_;
  mutable Mutex mutex_;
  mutable std::int64_t hashed_ ABSL_GUARDED_BY(mutex_) = 0;  // The bytes that were appended.
  mutable std::string next_block_ ABSL_GUARDED_BY(mutex_);
  // These two belong to the thread of `hashing_` while it runs. It is last, so that it ends first.
  mutable Hasher hasher_;
  mutable std::string block_;
  mutable std::future<void> hashing_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
