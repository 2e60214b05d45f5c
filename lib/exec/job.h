#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "exec/evaluation.h"
#include "exec/known_column.h"

namespace viva {

// What Evaluate gives for the rows of its input from `begin` up to `end`.
struct Piece {
  std::size_t begin = 0;
  std::size_t end = 0;
  Rows passed;
  Batch outputs;  // For the rows that passed.
  std::optional<Window> horizon;
  // A row failed. The piece holds what came before it, and nothing comes after it.
  absl::Status error;
};

// The unit of work that touches frames: rows of one GOP, or of one block of sound, that the cache
// could not settle. They are a stretch of the job's pending rows. One thread at a time may decode
// for it.
struct Task {
  std::size_t begin = 0;
  std::size_t end = 0;
  const Video* video = nullptr;           // Null if no call reads pixels.
  std::optional<std::int64_t> block;      // The one that all its rows wait for, if they do.
  std::int64_t keyframe = 0;              // Where decoding would start.
  std::shared_ptr<Lookahead::Wish> wish;  // If its video is fetched ahead.

  absl::StatusOr<std::unique_ptr<FrameReader>> reader = Pending();
  Rows wanted;               // The frames that the reader has yet to give, last first.
  Frames last_given;         // If calls look back.
  std::string stored_edits;  // If the reader gives a stored image, and not the video.
};

// One batch of Evaluate's input, and the work on it. It knows nothing of threads, but calls about
// different rows and tasks may run at once.
class Job {
 public:
  Job(std::shared_ptr<Evaluation> evaluation, Batch input);

  const Batch& input() const { return input_; }

  // Comes first. Applies the cheap predicates and the cache, and makes tasks of the rows that are
  // left pending. Returns the piece before the first of those.
  absl::StatusOr<Piece> Settle();

  const Rows& pending() const { return pending_; }
  std::vector<Task>& tasks() { return tasks_; }

  // Moves `end`, a place among the task's pending rows, past any further rows of the same frame.
  std::size_t EndOfFrame(const Task& task, std::size_t end) const;

  // Adds the frames that the task's next pending rows, up to `end`, need. At the start of a task it
  // first applies what needs no pixels, so that the decoder knows which frames it can skip.
  void Decode(Task& task, std::size_t begin, std::size_t end, Frames& frames);

  // Finishes the pending rows from `begin` up to `end`, with the settled rows that follow each.
  Piece Compute(std::size_t begin, std::size_t end, const Frames& frames);

 private:
  struct Attempt {
    Rows passed;
    Batch outputs;
    std::vector<std::pair<std::uint32_t, absl::Status>> faults;  // By row.

    Rows PendingRows() const;
  };

  Attempt Try(const Rows& rows, Effort effort, const Frames& frames);
  // Takes the rows that the budget cut short out of the attempt.
  void DropUnaffordable(Attempt& attempt) const;
  Piece MakePiece(std::size_t begin, std::size_t end, Attempt attempt) const;
  bool IsSpent() const;
  absl::Status MakeTasks();
  void FetchAhead(Lookahead& lookahead);
  // In order, with those that they look back at.
  Rows FramesFor(std::span<const std::uint32_t> rows) const;
  std::optional<std::int64_t> AwaitedBlock(std::uint32_t row);
  void Start(Task& task);
  std::int64_t HandleOf(std::uint32_t row) const;

  std::shared_ptr<Evaluation> evaluation_;
  Batch input_;
  absl::node_hash_map<std::string, KnownColumn> known_;  // By the call's id.
  InferredRows inferred_;
  Rows pending_;
  absl::flat_hash_map<std::int64_t, std::uint32_t>
      frames_before_;  // By handle, if calls look back.
  std::vector<Task> tasks_;
};

}  // namespace viva
