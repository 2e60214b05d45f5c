#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/mutex.h"
#include "files/byte_source.h"

namespace viva {

// A range of a source, as a source of its own.
class ByteWindow final : public ByteSource {
 public:
  ByteWindow(std::shared_ptr<const ByteSource> whole, ByteRange range)
      : whole_(std::move(whole)), range_(range) {}

  // The first error of Read. It tells a source that has failed from content that is unreadable.
  absl::Status failure() const;

  FileStamp stamp() const override;
  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override;
  bool is_remote() const override { return whole_->is_remote(); }
  void WillRead(const std::vector<ByteRange>& ranges) const override;
  absl::Status Fetch(const std::vector<ByteRange>& ranges) const override;

 private:
  std::vector<ByteRange> InWhole(std::vector<ByteRange> ranges) const;

  const std::shared_ptr<const ByteSource> whole_;
  const ByteRange range_;
  mutable Mutex mutex_;
  mutable absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
