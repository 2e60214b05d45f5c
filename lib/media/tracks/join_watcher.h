#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "core/mutex.h"
#include "media/tracks/container_extent.h"

namespace viva {

// Searches a source for a join while a demuxer reads it, so that the search costs no second pass.
// Once it has found one, the source gives no more bytes past it.
class JoinWatcher final : public ByteSource {
 public:
  // The extent must have a finder.
  JoinWatcher(std::shared_ptr<const ByteSource> source, ContainerExtent extent)
      : source_(std::move(source)),
        end_(extent.searched.end),
        finder_(std::move(extent.finder)),
        next_(extent.searched.begin) {}

  // Searches what the demuxer has left unread, and returns the first join.
  absl::StatusOr<std::optional<std::int64_t>> Finish(const std::stop_token& stop) const;

  FileStamp stamp() const override { return source_->stamp(); }
  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override;
  bool is_remote() const override { return source_->is_remote(); }
  void WillRead(const std::vector<ByteRange>& ranges) const override { source_->WillRead(ranges); }
  absl::Status Fetch(const std::vector<ByteRange>& ranges) const override {
    return source_->Fetch(ranges);
  }

 private:
  // Searches those of the bytes at `offset` that are next in turn.
  void Search(std::string_view bytes, std::int64_t offset) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status ReadAndSearch(std::int64_t until) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<const ByteSource> source_;
  const std::int64_t end_;  // Of the search.
  mutable Mutex mutex_;
  const std::unique_ptr<JoinFinder> finder_ ABSL_PT_GUARDED_BY(mutex_);
  mutable std::int64_t next_ ABSL_GUARDED_BY(mutex_);  // The first byte that the finder lacks.
  mutable std::string held_
      ABSL_GUARDED_BY(mutex_);  // The bytes before it that it is not done with.
};

}  // namespace viva
