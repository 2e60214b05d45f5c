#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "exec/frame_rows.h"
#include "exec/operator.h"

namespace viva {

// How a chooser learns about the rows that it proposes: it runs one step on batch after batch, and
// waits for each.
class Asker {
 public:
  // The step has one output and no filter. The context must outlive the asker.
  Asker(const step::Evaluate& question, QueryContext& context);

  // The same for a step over the columns of a video table, to be asked about frames.
  Asker(const step::Evaluate& question, FrameRows& table, QueryContext& context)
      : Asker(table.OverFrames(question), context) {}

  Asker(const Asker&) = delete;
  Asker& operator=(const Asker&) = delete;

  // A value for each row.
  absl::StatusOr<Column> Ask(const Batch& rows);
  // The frames must be in the order of a scan.
  absl::StatusOr<Column> Ask(std::vector<std::int64_t> frames);

 private:
  Type type_;
  std::deque<Batch> unread_;
  OperatorPtr evaluate_;
};

}  // namespace viva
