#pragma once

#include <memory>
#include <span>

#include "core/bound_expr.h"
#include "exec/eval/call_executor.h"
#include "store/store.h"

namespace viva {

// What all batches of an Evaluate node share about one of its calls. Thread-safe.
class CallState {
 public:
  CallState(const BoundExpr& call, Wanted part, std::unique_ptr<CallExecutor> runs,
            CallContext& shared, Store& cache);

  // Returns the claim on computing the block whose argument has the hash `block`. The claim is held
  // until the node ends, so that later batches find its value even where nothing is stored.
  std::shared_ptr<Claims::Claim> ClaimFor(std::int64_t block);
  // Whether the node meets the block for the first time, so that a cache hit on it counts once.
  bool IsFirstSight(std::int64_t block);

  // False if no result of the call can rest on damaged video, which spares a warm scan the test.
  bool may_be_damaged() const { return may_be_damaged_; }
  // Tells the query which of the results that are stored at `places` were made from damaged video.
  void ReportDamage(std::span<const FrameRef> places);

  const CallKey key;
  const Wanted wanted;  // The part of each cached chunk that the node reads.
  const std::unique_ptr<CallExecutor> executor;
  CallContext& context;
  Store& store;

 private:
  const BoundExpr& call_;
  const bool may_be_damaged_;
  Mutex mutex_;
  absl::flat_hash_map<std::int64_t, std::vector<std::int64_t>> damage_by_video_
      ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::int64_t, std::shared_ptr<Claims::Claim>> blocks_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
