#pragma once

#include <memory>
#include <optional>

#include "exec/eval/job.h"

namespace viva {

// Schedules the work of an Evaluate node on a thread pool. Only the query's thread may call it.
class Runner {
 public:
  virtual ~Runner() = default;

  // Whether to submit another batch before taking a slice.
  virtual bool HasRoom() const = 0;
  virtual void Submit(Batch input) = 0;

  // Returns the next slice in the order of the rows, or none if it is not ready within
  // Monitor::kInterval. Requires a submitted batch whose last slice has not been taken.
  virtual std::optional<OutputSlice> Take() = 0;

  // Starts no more calls. Returns whether those under way ended within Monitor::kInterval.
  virtual bool Cancel() = 0;
};

// The runner uses the pool of the node's MorselPolicy, or the service pool if it calls services.
std::shared_ptr<Runner> MakeRunner(const std::shared_ptr<EvaluateState>& state,
                                   const QueryContext& context);

}  // namespace viva
