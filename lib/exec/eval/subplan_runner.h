#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "exec/operator.h"
#include "exec/operators/frame_rows.h"

namespace viva {

// Runs one Evaluate node on batch after batch, and waits for each. This is how searches and
// temporal operators learn about the rows that they propose.
class SubplanRunner {
 public:
  // The node must have one output and no filter. The context must outlive the runner.
  SubplanRunner(const node::Evaluate& subplan, QueryContext& context);

  // For a node over the columns of a video table, which is then run on frames.
  SubplanRunner(const node::Evaluate& subplan, FrameRows& table, QueryContext& context)
      : SubplanRunner(table.OverFrames(subplan), context) {}

  SubplanRunner(const SubplanRunner&) = delete;
  SubplanRunner& operator=(const SubplanRunner&) = delete;

  // Returns a value for each row.
  absl::StatusOr<Column> Run(const Batch& rows);
  // The frames must be in the order of a scan.
  absl::StatusOr<Column> Run(std::vector<std::int64_t> frames) {
    return Run(FrameRows::BatchOf(std::move(frames)));
  }

 private:
  Batch NextUnread();

  Type type_;
  std::deque<Batch> unread_;
  OperatorPtr evaluate_;
};

}  // namespace viva
