#include "exec/job.h"

#include <algorithm>

#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/allowance.h"
#include "exec/promises.h"
#include "exec/video_access.h"
#include "files/url.h"

namespace viva {

namespace {

// A task that looks back also decodes much of the GOP before its first, so it takes several.
constexpr int kGopsALookBack = 8;

}  // namespace

Rows Job::Attempt::PendingRows() const {
  Rows rows;
  for (const auto& [row, fault] : faults) {
    if (IsPending(fault)) rows.push_back(row);
  }
  return rows;
}

Job::Job(std::shared_ptr<Evaluation> evaluation, Batch input)
    : evaluation_(std::move(evaluation)), input_(std::move(input)) {}

absl::StatusOr<Piece> Job::Settle() {
  for (const TermPtr& call : evaluation_->calls())
    known_.try_emplace(call->id, *evaluation_, *call, input_);
  Attempt attempt = Try(RowRange(0, input_.size), Effort::kCacheOnly, {});
  const bool is_spent = IsSpent();
  for (auto& [row, fault] : attempt.faults) {
    if (is_spent && IsPending(fault)) fault = Unaffordable();
  }
  pending_ = attempt.PendingRows();
  RETURN_IF_ERROR(MakeTasks());
  if (std::optional<Lookahead>& lookahead = evaluation_->lookahead) FetchAhead(*lookahead);
  return MakePiece(0, pending_.empty() ? input_.size : pending_.front(), std::move(attempt));
}

Piece Job::Compute(std::size_t begin, std::size_t end, const Frames& frames) {
  const std::size_t first = pending_[begin];
  const std::size_t last = end == pending_.size() ? input_.size : pending_[end];
  return MakePiece(first, last, Try(RowRange(first, last), Effort::kAll, frames));
}

Job::Attempt Job::Try(const Rows& rows, Effort effort, const Frames& frames) {
  const step::Evaluate& step = evaluation_->step;
  const auto call = [&](const Term& term, std::span<const Column> args, const Rows& some,
                        Effort level) {
    return known_.at(term.id).Get(term, args, some, level, frames);
  };
  const Evaluator evaluator(input_, *evaluation_->tables, call, evaluation_->tactics, inferred_);
  Attempt attempt;
  if (step.filter) {
    const Outcome test = evaluator.Filter(*step.filter, rows, effort);
    std::vector<std::uint8_t> passes = test.values.Truths();
    for (std::size_t i = 0; !test.faults.empty() && i < rows.size(); ++i) {
      if (!test.faults.Has(i)) continue;
      attempt.faults.emplace_back(rows[i], test.faults[i]);
      passes[i] = false;
    }
    attempt.passed = RowsWhere(passes);
    for (std::uint32_t& place : attempt.passed) place = rows[place];
  } else {
    attempt.passed = rows;
  }
  attempt.outputs.size = attempt.passed.size();
  for (const TermPtr& output : step.outputs) {
    if (!output) {
      attempt.outputs.columns.emplace_back();
      continue;
    }
    const Outcome outcome = evaluator.Evaluate(*output, attempt.passed, effort);
    attempt.outputs.columns.push_back(outcome.values.Broadcast(attempt.passed.size()));
    for (std::size_t i = 0; !outcome.faults.empty() && i < attempt.passed.size(); ++i) {
      if (outcome.faults.Has(i)) attempt.faults.emplace_back(attempt.passed[i], outcome.faults[i]);
    }
  }
  // One fault a row, and a pending one first: more effort will come upon the same error again.
  const auto row_of = [](const auto& fault) { return fault.first; };
  std::ranges::stable_sort(attempt.faults, {}, [](const auto& fault) {
    return std::pair(fault.first, !IsPending(fault.second));
  });
  attempt.faults.erase(std::ranges::unique(attempt.faults, {}, row_of).begin(),
                       attempt.faults.end());
  return attempt;
}

bool Job::IsSpent() const { return evaluation_->allowance && evaluation_->allowance->IsSpent(); }

void Job::DropUnaffordable(Attempt& attempt) const {
  Rows dropped;
  std::erase_if(attempt.faults, [&](const auto& fault) {
    if (IsUnaffordable(fault.second)) dropped.push_back(fault.first);
    return IsUnaffordable(fault.second);
  });
  if (dropped.empty()) return;
  Rows kept = RowRange(0, attempt.passed.size());
  std::erase_if(kept, [&](std::uint32_t place) {
    return std::ranges::binary_search(dropped, attempt.passed[place]);
  });
  attempt.outputs = attempt.outputs.Take(kept);
  if (evaluation_->keeps_rows) {
    attempt.outputs = {attempt.passed.size(),
                       {attempt.outputs.columns[0].Spread(kept, attempt.passed.size())}};
    return;
  }
  attempt.passed = Pick(attempt.passed, kept);
  std::vector<std::int64_t> frames;
  for (const std::uint32_t row : evaluation_->step.frame_slot ? dropped : Rows())
    frames.push_back(HandleOf(row));
  evaluation_->allowance->Skip(frames);
  // What a search certified of its rows no longer holds.
  if (evaluation_->tally->promise()) evaluation_->tally->Promise(PartialPromise());
}

Piece Job::MakePiece(std::size_t begin, std::size_t end, Attempt attempt) const {
  if (evaluation_->allowance) DropUnaffordable(attempt);
  Piece piece{.begin = begin, .end = end, .passed = std::move(attempt.passed)};
  if (!attempt.faults.empty() && attempt.faults.front().first < end)
    std::tie(end, piece.error) = attempt.faults.front();
  piece.passed.erase(std::ranges::lower_bound(piece.passed, end), piece.passed.end());
  piece.outputs = attempt.outputs.Slice(0, piece.passed.size());
  if (const TermPtr& horizon = evaluation_->step.horizon; horizon && end > begin) {
    piece.horizon = Evaluator(input_, *evaluation_->tables)
                        .Evaluate(*horizon, RowRange(end - 1, end))
                        .values.Get(0)
                        .As<Window>();
  }
  return piece;
}

std::int64_t Job::HandleOf(std::uint32_t row) const {
  const Column& frames = input_.columns[evaluation_->step.frame_slot.value_or(0)];
  return frames.IsNull(row) ? 0 : frames.data().ints[row];
}

std::optional<std::int64_t> Job::AwaitedBlock(std::uint32_t row) {
  for (const TermPtr& call : evaluation_->calls()) {
    if (!call->function->signature().by_block) continue;
    if (const auto block = known_.at(call->id).AwaitedBlock(row)) return block;
  }
  return std::nullopt;
}

absl::Status Job::MakeTasks() {
  const Video* video = nullptr;
  Timeline timeline;
  FrameRef previous;
  FrameRef end_of_gop;
  for (std::size_t i = 0; i < pending_.size(); ++i) {
    const FrameRef frame =
        evaluation_->calls_with_pixels ? FromHandle(HandleOf(pending_[i])) : FrameRef();
    if (frame.video_id != previous.video_id) {
      video = evaluation_->catalog->FindVideo(frame.video_id);
      ASSIGN_OR_RETURN(timeline,
                       video ? LoadTimeline(*video, evaluation_->archive, evaluation_->tally.get())
                             : Timeline{.ticks = {0, 0}});
    }
    // A block costs far more than the GOP that it cuts.
    const std::optional<std::int64_t> block = AwaitedBlock(pending_[i]);
    if (tasks_.empty() || block != tasks_.back().block || frame < previous ||
        (block ? frame.video_id != previous.video_id : frame >= end_of_gop)) {
      tasks_.push_back({.begin = i, .video = video, .block = block});
      if (video)
        tasks_.back().keyframe =
            *std::prev(std::ranges::upper_bound(timeline.keyframes, frame.frame_number));
      end_of_gop = {frame.video_id, video ? timeline.EndOfGop(frame.frame_number) : 1};
      for (int more = 1; video && evaluation_->calls_look_back && more < kGopsALookBack; ++more)
        end_of_gop.frame_number = timeline.EndOfGop(end_of_gop.frame_number);
    }
    if (video && evaluation_->calls_look_back)
      frames_before_[ToHandle(frame)] =
          timeline.RowBefore(frame.frame_number, evaluation_->catalog->TableOf(*video).fps);
    tasks_.back().end = i + 1;
    previous = frame;
  }
  return absl::OkStatus();
}

std::size_t Job::EndOfFrame(const Task& task, std::size_t end) const {
  while (task.video && end < task.end && HandleOf(pending_[end]) == HandleOf(pending_[end - 1]))
    ++end;
  return end;
}

Rows Job::FramesFor(std::span<const std::uint32_t> rows) const {
  Rows frames;
  for (const std::uint32_t row : rows) {
    if (evaluation_->calls_look_back) frames.push_back(frames_before_.at(HandleOf(row)));
    frames.push_back(FromHandle(HandleOf(row)).frame_number);
  }
  std::ranges::sort(frames);
  frames.erase(std::ranges::unique(frames).begin(), frames.end());
  return frames;
}

void Job::FetchAhead(Lookahead& lookahead) {
  std::vector<std::shared_ptr<Lookahead::Wish>> wishes;
  for (Task& task : tasks_) {
    if (!task.video || !IsUrl(task.video->source)) continue;
    task.wish = lookahead.WishFor(
        *task.video, FramesFor(std::span(pending_).first(task.end).subspan(task.begin)));
    if (!task.wish) break;
    wishes.push_back(task.wish);
  }
  lookahead.Add(wishes);
}

void Job::Start(Task& task) {
  if (std::optional<Lookahead>& lookahead = evaluation_->lookahead; lookahead && task.wish)
    lookahead->Use(*task.wish);
  Rows rows(pending_.data() + task.begin, pending_.data() + task.end);
  if (evaluation_->calls_without_pixels) rows = Try(rows, Effort::kNoPixels, {}).PendingRows();
  task.wanted = FramesFor(rows);
  if (task.wanted.empty()) return;
  std::vector<std::string_view> edits;
  for (const TermPtr& call : evaluation_->calls()) {
    if (call->reads_pixels() && !known_.at(call->id).Settles(rows))
      edits.push_back(FixedEdits(*call).value_or(""));
  }
  std::optional<StoredFrames> stored =
      evaluation_->ChooseStored(*task.video, task.wanted, edits, task.keyframe);
  if (stored) task.stored_edits = stored->edits;
  task.reader = stored ? evaluation_->OpenStored(*task.video, *std::move(stored))
                       : evaluation_->BorrowReader(*task.video);
  if (task.reader.ok()) (*task.reader)->Plan(task.wanted);
  std::ranges::reverse(task.wanted);
}

void Job::Decode(Task& task, std::size_t begin, std::size_t end, Frames& frames) {
  // While this thread has the task to itself, the others go on to other blocks.
  if (task.block && begin == task.begin) Try({pending_[begin]}, Effort::kNoPixels, {});
  if (!task.video || !evaluation_->decodes_here) return;
  if (begin == task.begin) Start(task);
  const Stopwatch watch;
  const Video& video = *task.video;
  const std::int64_t last = FromHandle(HandleOf(pending_[end - 1])).frame_number;
  frames.insert(task.last_given.begin(), task.last_given.end());
  for (; !task.wanted.empty() && task.wanted.back() <= last; task.wanted.pop_back()) {
    absl::StatusOr<FramePtr>& frame = frames[ToHandle({video.id, task.wanted.back()})];
    if (evaluation_->cancelled || IsSpent() || !task.reader.ok()) {
      frame = !task.reader.ok() ? task.reader.status() : IsSpent() ? Unaffordable() : Stopped();
      continue;
    }
    const absl::StatusOr<FrameReader::Decoded> decoded = (*task.reader)->Next();
    if (!decoded.ok()) {
      task.reader = Unreadable(video, decoded.status());
      frame = task.reader.status();
      continue;
    }
    frame = decoded->frame;
    if (decoded->damaged)
      RecordDamage(video, task.wanted.back(), evaluation_->archive, *evaluation_->tally);
  }
  // The next step's first row may look back at this one's last.
  task.last_given.clear();
  const auto newest = frames.find(ToHandle({video.id, last}));
  if (evaluation_->calls_look_back && !task.wanted.empty() && newest != frames.end())
    task.last_given.insert(*newest);
  if (!task.reader.ok()) return;
  evaluation_->NoteDecoding(video, task.stored_edits, (*task.reader)->TakeWork(), watch.seconds());
  if (!task.wanted.empty()) return;
  std::unique_ptr<FrameReader> reader = *std::exchange(task.reader, Pending());
  if (task.stored_edits.empty()) evaluation_->ReturnReader(video, std::move(reader));
}

}  // namespace viva
