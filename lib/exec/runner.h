#pragma once

#include <memory>
#include <optional>

#include "exec/evaluation.h"
#include "exec/job.h"

namespace viva {

// Does an Evaluate step's work somewhere. It is used from the query's thread.
class Runner {
 public:
  virtual ~Runner() = default;

  // Whether to submit another batch before taking a piece.
  virtual bool HasRoom() const = 0;
  virtual void Submit(Batch input) = 0;

  // The next piece, in the order of the rows; none if it is not ready within Monitor::kInterval.
  // Requires a submitted batch whose last piece has not been taken.
  virtual std::optional<Piece> Take() = 0;

  // Starts no more calls. Returns whether those under way ended within Monitor::kInterval.
  virtual bool Cancel() = 0;
};

class ThreadPool;

// Runs tasks on the threads of `pool` or, if calls go to a cluster, on those that wait for it.
std::shared_ptr<Runner> MakeRunner(const std::shared_ptr<Evaluation>& evaluation,
                                   const QueryContext& context);

}  // namespace viva
