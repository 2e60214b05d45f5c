#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>

#include "absl/functional/function_ref.h"
#include "core/encoder.h"
#include "core/mutex.h"
#include "store/claims.h"
#include "store/intermediate_cache.h"

namespace viva {

// Gives the calls of a plan node, or of a worker's statement, their intermediates, so that no
// picture is encoded twice. It holds the latest in memory, where the other calls on a frame find
// them even if nothing can be stored. Thread-safe.
class Intermediates {
 public:
  // `cache` is null on a worker, which stores nothing.
  Intermediates(IntermediateCache* cache, Claims& claims) : cache_(cache), claims_(claims) {}

  // Whether Get would now find it. It may yet be evicted first.
  bool Has(const IntermediateKey& key) const;
  // Finds it, or else calls `encode`, while other threads that want it wait. `encode` gives null
  // for a frame that is too damaged to decode.
  absl::StatusOr<Intermediate> Get(const IntermediateKey& key, const std::atomic<bool>& cancelled,
                                   absl::FunctionRef<absl::StatusOr<Intermediate>()> encode);

 private:
  struct Held {
    std::shared_ptr<Claims::Claim> claim;
    std::size_t bytes = 0;
  };

  void Hold(Held held);

  IntermediateCache* const cache_;
  Claims& claims_;
  Mutex mutex_;
  std::deque<Held> held_ ABSL_GUARDED_BY(mutex_);  // The oldest is first.
  std::size_t held_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace viva
