#pragma once

#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>

#include "core/mutex.h"
#include "exec/operator.h"
#include "vector/vector_index.h"

namespace viva {

// What CREATE INDEX keeps in memory and in a side file: the vectors of whole videos. Videos that
// must have the same vectors, such as copies, share a *member*, and a vector's id is the handle of
// its member and its frame. The index can always be rebuilt from the cache. Thread-safe.
class TableIndex {
 public:
  // A view that no one changes while it lives.
  struct Reader {
    std::shared_lock<std::shared_timed_mutex> lock;
    const VectorIndex* vectors = nullptr;  // Null while the index has no vectors.
    std::size_t members = 0;
    std::map<std::int64_t, std::int64_t> member_of;  // By video, for the videos in the index.
  };

  TableIndex(std::int64_t id, std::string key);

  const std::string& key() const { return key_; }

  // Adds each of the table's videos whose every `vector` is cached, and locks the index for
  // reading. This makes no call.
  absl::StatusOr<Reader> Read(const Table& table, const ExprPtr& vector, QueryContext& context);

 private:
  // `identities` has one for each of the table's videos.
  absl::StatusOr<Reader> View(const Table& table, std::span<const std::string> identities,
                              QueryContext& context);
  absl::Status CatchUp(const Table& table, std::span<const std::string> identities,
                       const ExprPtr& vector, QueryContext& context);
  void Load(std::span<const std::string> identities, const SideFiles& files);
  absl::Status Save(SideFiles& files);

  const std::string file_;
  const std::string key_;
  std::shared_timed_mutex mutex_;
  bool is_loaded_ = false;
  std::map<std::string, std::int64_t> members_;  // By identity, and numbered from 0.
  std::optional<VectorIndex> vectors_;
  std::size_t saved_ = 0;  // How many of the vectors the file has.
};

// The indexes that one open database has used. Thread-safe.
class TableIndexes {
 public:
  // `vector` is the index's bound expression. When its model changes, the index is rebuilt.
  std::shared_ptr<TableIndex> For(const IndexEntry& index, const ExprPtr& vector);
  // Frees the memory and the file of each index that `catalog` lacks. Returns the files' bytes.
  std::int64_t KeepOnly(const Catalog& catalog, SideFiles& files);
  static std::string FileOf(std::int64_t index);

 private:
  Mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<TableIndex>> indexes_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
