#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "exec/eval/cached_call.h"
#include "exec/eval/evaluate_state.h"

namespace viva {

// What Evaluate gives for the rows of its input from `begin` up to `end`.
struct OutputSlice {
  std::size_t begin = 0;
  std::size_t end = 0;
  Rows passed;
  Batch outputs;  // For the rows that passed.
  std::optional<Window> watermark;
  // Set if a row failed. The slice then holds the rows before it, and is the last.
  absl::Status error;
};

// The unit of work that touches frames: rows of one GOP, or of one block of sound, that the cache
// could not settle. They are a range of the job's pending rows. One thread at a time decodes them.
struct Task {
  std::size_t begin = 0;
  std::size_t end = 0;
  const Video* video = nullptr;                  // Null if no call reads pixels.
  std::optional<std::int64_t> block;             // The block of sound that its rows wait for.
  std::int64_t keyframe = 0;                     // Where decoding would start.
  std::shared_ptr<Prefetcher::Request> request;  // Set if the video is prefetched.

  std::optional<FrameStream> stream;  // Empty before the start, or if no frame is decoded.
  Frames last_given;                  // The next morsel's first row may look back at this frame.
};

// One batch of Evaluate's input, and the work on it. A job starts no threads, but its methods may
// run at once for different rows and tasks.
class Job {
 public:
  Job(std::shared_ptr<EvaluateState> state, Batch input);

  const Batch& input() const { return input_; }

  // Must be called first. Applies the cheap predicates and the cache, and makes tasks of the rows
  // that are left pending. Returns the output for the rows before the first of those.
  absl::StatusOr<OutputSlice> Settle();

  const Rows& pending() const { return pending_; }
  std::vector<Task>& tasks() { return tasks_; }

  // Moves `end`, a place among the task's pending rows, past any further rows of the same frame.
  std::size_t EndOfFrame(const Task& task, std::size_t end) const;

  // Adds the frames that the task's next pending rows, up to `end`, need. At the start of a task it
  // first applies what needs no pixels, so that the decoder knows which frames it can skip.
  void Decode(Task& task, std::size_t begin, std::size_t end, Frames& frames);

  // Finishes the pending rows from `begin` up to `end`, with the settled rows that follow each.
  OutputSlice Compute(std::size_t begin, std::size_t end, const Frames& frames);

 private:
  struct Attempt {
    Rows passed;
    Batch outputs;
    std::vector<std::pair<std::uint32_t, absl::Status>> faults;  // By row.

    Rows PendingRows() const;
  };

  Evaluator EvaluatorFor(const Frames& frames);
  Attempt Try(const Rows& rows, Effort effort, const Frames& frames);
  // Takes the rows that the budget cut short out of the attempt.
  void DropOverBudget(Attempt& attempt) const;
  OutputSlice MakeSlice(std::size_t begin, std::size_t end, Attempt attempt) const;
  bool IsSpent() const;
  absl::Status MakeTasks();
  void FetchAhead(Prefetcher& prefetcher);
  // Those of these rows of one video whose calls may need more than the intermediates that they
  // have.
  Rows RowsToDecode(const Video& video, Rows rows);
  // Sets the flags of the rows on which the call may need the frame itself.
  void FlagNeedsOfFrames(const BoundExpr& call, const Video& video, const Rows& rows,
                         std::vector<std::uint8_t>& needs);
  // The numbers of the rows' frames, and of any that they look back at, in order.
  Rows FramesFor(std::span<const std::uint32_t> rows) const;
  std::optional<std::int64_t> AwaitedBlock(std::uint32_t row);
  void Start(Task& task);
  std::int64_t HandleOf(std::uint32_t row) const;

  std::shared_ptr<EvaluateState> state_;
  Batch input_;
  absl::node_hash_map<std::string, CachedCall> cached_;  // By the call's id.
  SubstitutedRows substituted_;
  Rows pending_;
  // If calls look back: for each frame's handle, the frame of the table's row before.
  absl::flat_hash_map<std::int64_t, std::uint32_t> frames_before_;
  std::vector<Task> tasks_;
};

}  // namespace viva
