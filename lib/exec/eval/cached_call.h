#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "core/digest.h"
#include "core/mutex.h"
#include "exec/eval/call_executor.h"
#include "exec/eval/call_state.h"
#include "exec/eval/evaluator.h"

namespace viva {

// What is known of one call over the rows of one batch: the only way from a call to its value. It
// asks the cache first, and the function only for what is missing. Thread-safe, as long as threads
// ask about different rows.
class CachedCall {
 public:
  // `row_frames` has the frame of each of the batch's `size` rows, or is null.
  CachedCall(CallState& state, const BoundExpr& call, const Column* row_frames, std::size_t size);

  // No argument may be NULL but a constant. `frames` must hold those of `rows` if effort is kAll.
  Outcome Get(const BoundExpr& call, std::span<const Column> args, const Rows& rows, Effort effort,
              const Frames& frames);

  // If the call is by block and the row is known to lack its value, returns the block's hash.
  std::optional<std::int64_t> AwaitedBlock(std::uint32_t row);
  // Whether each of the rows is known to have a value or an error.
  bool Settles(const Rows& rows);

 private:
  // Where a row's value is: a row of one of `columns_`, or an entry of `failures_`.
  struct ValueRef {
    static constexpr std::int32_t kNotLookedUp = -1;
    static constexpr std::int32_t kMissing = -2;
    static constexpr std::int32_t kFailed = -3;
    static constexpr std::int32_t kFailedAsNull = -4;  // A service failed, and gives NULL.

    std::int32_t column = kNotLookedUp;
    std::uint32_t index = 0;
  };
  struct LoadedChunk {
    Chunk chunk;
    ValueRef first;  // The first of the chunk's values, or the error in reading it.
  };
  struct Request;  // The arguments of Get.
  using Identity = std::pair<std::int64_t, std::int64_t>;

  // Each edit of a row becomes a further row, past those of the batch.
  Outcome GetForEachEdit(const Request& request, Effort effort);
  Outcome GetOnce(const Request& request, Effort effort);

  bool IsStoredByFrame() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return row_frames_ && storage_frames_.empty();
  }
  // The handle of the row's own frame, or 0.
  std::int64_t HandleOf(std::uint32_t row) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Where the row's result is stored: at its frame or, for a call on sound or clips alone or by
  // value, at a frame that its arguments determine. Rows without a frame use segment 0.
  FrameRef FrameOf(std::uint32_t row) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::pair<std::int64_t, std::uint32_t> ChunkOf(const FrameRef& frame) const;
  // What decides a row's value: its frame, if the call reads pixels, and its other arguments.
  Identity IdentityOf(const BoundExpr& call, std::uint32_t row) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The values of all rows, if the cache has them all, as in a warm scan.
  std::optional<Column> LoadWhole(const Request& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LookUp(const Request& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Fills `hashes_` for the request's rows, and `storage_frames_` if that is in use.
  void IdentifyAll(const Request& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // For one row of a call on sound or clips.
  void Identify(const Request& request, std::size_t place, Hasher& hasher)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const LoadedChunk& Load(const FrameRef& frame) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  ValueRef AddColumn(absl::StatusOr<Column> values) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Outcome Gather(const Rows& rows) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Save(const Rows& rows) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReportDamageIn(const Request& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // The methods below lock the mutex as they need it. `places` are positions in the request's rows.
  void Compute(const Request& request, const Rows& places);
  void ComputeBlock(const Request& request, std::uint32_t place);
  CallRows RowsFor(const Request& request, const Rows& places) const;
  void Invoke(const Request& request, const Rows& places);
  // Adds the function's name and the frame or sound to the error.
  absl::Status WithLocation(const Request& request, std::uint32_t place,
                            const absl::Status& cause) const;
  void Fail(const Request& request, std::uint32_t place, const absl::Status& cause);
  void Record(const Request& request, const Rows& places, absl::StatusOr<Column> values);

  CallState& call_;
  const Column* row_frames_ = nullptr;
  bool has_varying_arguments_;
  bool reads_intervals_;
  bool by_block_;
  std::size_t size_;

  mutable Mutex mutex_;
  std::optional<Column> whole_ ABSL_GUARDED_BY(mutex_);
  std::vector<ValueRef> refs_ ABSL_GUARDED_BY(mutex_);        // By row, unless `whole_` is set.
  std::vector<std::int64_t> hashes_ ABSL_GUARDED_BY(mutex_);  // By row, if arguments vary.
  // By row, unless results are stored under the rows' own frames.
  std::vector<FrameRef> storage_frames_ ABSL_GUARDED_BY(mutex_);
  Rows parents_ ABSL_GUARDED_BY(mutex_);  // For each row of an edit, its row in the batch.
  absl::flat_hash_map<std::pair<std::uint32_t, std::string>, std::uint32_t> row_of_edit_
      ABSL_GUARDED_BY(mutex_);
  std::vector<Column> columns_ ABSL_GUARDED_BY(mutex_);
  std::vector<absl::Status> failures_ ABSL_GUARDED_BY(mutex_);
  absl::node_hash_map<std::pair<std::int64_t, std::uint32_t>, LoadedChunk> chunks_
      ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<Identity, ValueRef> computed_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
