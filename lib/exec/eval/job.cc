#include "exec/eval/job.h"

#include <algorithm>

#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/budget.h"
#include "files/url.h"
#include "video/video_source.h"

namespace viva {
namespace {

// A task that looks back also decodes much of the GOP before its first, so it takes several.
constexpr int kGopsPerLookBack = 8;

// A task that looks between rows also decodes the keyframe after its last GOP. The next task then
// starts at that keyframe, and not at the one before. Short GOPs are taken together.
std::int64_t EndOfTaskBetweenRows(const Timeline& timeline, std::int64_t first) {
  constexpr std::int64_t kFewestFrames = 48;
  return timeline.EndOfGop(first + kFewestFrames) + 1;
}

}  // namespace

Rows Job::Attempt::PendingRows() const {
  Rows rows;
  for (const auto& [row, fault] : faults) {
    if (IsPending(fault)) rows.push_back(row);
  }
  return rows;
}

Job::Job(std::shared_ptr<EvaluateState> state, Batch input)
    : state_(std::move(state)), input_(std::move(input)) {}

absl::StatusOr<OutputSlice> Job::Settle() {
  const std::optional<std::size_t> slot = state_->node.frame_slot;
  for (const ExprPtr& call : state_->call_exprs)
    cached_.try_emplace(call->id, state_->calls[cached_.size()], *call,
                        slot ? &input_.columns[*slot] : nullptr, input_.size);
  Attempt attempt = Try(RowRange(0, input_.size), Effort::kCacheOnly, {});
  const bool is_spent = IsSpent();
  for (auto& [row, fault] : attempt.faults) {
    if (is_spent && IsPending(fault)) fault = OverBudget();
  }
  pending_ = attempt.PendingRows();
  RETURN_IF_ERROR(MakeTasks());
  if (state_->prefetcher) FetchAhead(*state_->prefetcher);
  return MakeSlice(0, pending_.empty() ? input_.size : pending_.front(), std::move(attempt));
}

OutputSlice Job::Compute(std::size_t begin, std::size_t end, const Frames& frames) {
  const std::size_t first = pending_[begin];
  const std::size_t last = end == pending_.size() ? input_.size : pending_[end];
  return MakeSlice(first, last, Try(RowRange(first, last), Effort::kAll, frames));
}

Evaluator Job::EvaluatorFor(const Frames& frames) {
  const auto call = [this, &frames](const BoundExpr& expr, std::span<const Column> args,
                                    const Rows& some, Effort level) {
    return cached_.at(expr.id).Get(expr, args, some, level, frames);
  };
  return {input_, *state_->join_tables, call, state_->adaptive_filter, substituted_};
}

Job::Attempt Job::Try(const Rows& rows, Effort effort, const Frames& frames) {
  const node::Evaluate& node = state_->node;
  const Evaluator evaluator = EvaluatorFor(frames);
  Attempt attempt;
  if (node.filter) {
    const Outcome test = evaluator.Filter(*node.filter, rows, effort);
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
  for (const ExprPtr& output : node.outputs) {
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
  // Keep one fault a row, a pending one if any: more effort will meet the same error again.
  const auto row_of = [](const auto& fault) { return fault.first; };
  std::ranges::stable_sort(attempt.faults, {}, [](const auto& fault) {
    return std::pair(fault.first, !IsPending(fault.second));
  });
  attempt.faults.erase(std::ranges::unique(attempt.faults, {}, row_of).begin(),
                       attempt.faults.end());
  return attempt;
}

bool Job::IsSpent() const { return state_->context.budget && state_->context.budget->IsSpent(); }

void Job::DropOverBudget(Attempt& attempt) const {
  Rows dropped;
  std::erase_if(attempt.faults, [&](const auto& fault) {
    if (IsOverBudget(fault.second)) dropped.push_back(fault.first);
    return IsOverBudget(fault.second);
  });
  if (dropped.empty()) return;
  Rows kept = RowRange(0, attempt.passed.size());
  std::erase_if(kept, [&](std::uint32_t place) {
    return std::ranges::binary_search(dropped, attempt.passed[place]);
  });
  attempt.outputs = attempt.outputs.Take(kept);
  if (state_->keeps_rows_over_budget) {
    attempt.outputs = {attempt.passed.size(),
                       {attempt.outputs.columns[0].Spread(kept, attempt.passed.size())}};
    return;
  }
  attempt.passed = Pick(attempt.passed, kept);
  std::vector<std::int64_t> frames;
  if (state_->node.frame_slot) {
    for (const std::uint32_t row : dropped) frames.push_back(HandleOf(row));
  }
  state_->context.budget->Skip(frames);
  // With rows left out, any guarantee that a search gave no longer holds.
  if (state_->context.metrics->guarantee().claim.kind != Claim::Kind::kExact)
    state_->context.metrics->SetClaim({Claim::Kind::kPartial});
}

OutputSlice Job::MakeSlice(std::size_t begin, std::size_t end, Attempt attempt) const {
  if (state_->context.budget) DropOverBudget(attempt);
  OutputSlice slice{.begin = begin, .end = end, .passed = std::move(attempt.passed)};
  if (!attempt.faults.empty() && attempt.faults.front().first < end)
    std::tie(end, slice.error) = attempt.faults.front();
  slice.passed.erase(std::ranges::lower_bound(slice.passed, end), slice.passed.end());
  slice.outputs = attempt.outputs.Slice(0, slice.passed.size());
  if (const ExprPtr& watermark = state_->node.watermark; watermark && end > begin) {
    slice.watermark = Evaluator(input_, *state_->join_tables)
                          .Evaluate(*watermark, RowRange(end - 1, end))
                          .values.Get(0)
                          .As<Window>();
  }
  return slice;
}

std::int64_t Job::HandleOf(std::uint32_t row) const {
  const Column& frames = input_.columns[state_->node.frame_slot.value_or(0)];
  return frames.IsNull(row) ? 0 : frames.data().ints[row];
}

std::optional<std::int64_t> Job::AwaitedBlock(std::uint32_t row) {
  for (const ExprPtr& call : state_->call_exprs) {
    if (!call->function->signature().by_block) continue;
    if (const auto block = cached_.at(call->id).AwaitedBlock(row)) return block;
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
        state_->traits.with_pixels ? FromHandle(HandleOf(pending_[i])) : FrameRef();
    if (frame.video_id != previous.video_id) {
      video = state_->context.catalog->FindVideo(frame.video_id);
      ASSIGN_OR_RETURN(timeline, video ? LoadTimeline(*video, state_->context.video_source,
                                                      state_->context.metrics.get())
                                       : Timeline{.ticks = {0, 0}});
    }
    // A task ends with a block of sound, since a block costs far more than the GOP that it cuts.
    const std::optional<std::int64_t> block = AwaitedBlock(pending_[i]);
    if (tasks_.empty() || block != tasks_.back().block || frame < previous ||
        (block ? frame.video_id != previous.video_id : frame >= end_of_gop)) {
      tasks_.push_back({.begin = i, .video = video, .block = block});
      if (video)
        tasks_.back().keyframe =
            *std::prev(std::ranges::upper_bound(timeline.keyframes, frame.frame_number));
      end_of_gop = {frame.video_id, video ? timeline.EndOfGop(frame.frame_number) : 1};
      for (int more = 1; video && state_->traits.looks_back && more < kGopsPerLookBack; ++more)
        end_of_gop.frame_number = timeline.EndOfGop(end_of_gop.frame_number);
      if (video && state_->traits.looks_between_rows)
        end_of_gop.frame_number = EndOfTaskBetweenRows(timeline, frame.frame_number);
    }
    if (video && state_->traits.looks_back) {
      const std::optional<double> fps = state_->context.catalog->TableOf(*video).fps;
      frames_before_[ToHandle(frame)] = timeline.RowBefore(
          frame.frame_number, state_->traits.looks_between_rows ? std::nullopt : fps);
    }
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

Rows Job::RowsToDecode(const Video& video, Rows rows) {
  ExprList calls = state_->call_exprs;
  std::erase_if(calls, [](const ExprPtr& call) { return !call->reads_pixels(); });
  const auto has_encoder = [](const ExprPtr& call) {
    return call->function->signature().encoder != nullptr;
  };
  if (std::ranges::none_of(calls, has_encoder)) return rows;
  std::ranges::stable_partition(calls, has_encoder);
  Rows decoded;
  for (const ExprPtr& call : calls) {
    if (rows.empty()) break;
    std::vector<std::uint8_t> needs(rows.size());
    FlagNeedsOfFrames(*call, video, rows, needs);
    Rows rest;
    for (std::size_t i = 0; i < rows.size(); ++i) (needs[i] ? decoded : rest).push_back(rows[i]);
    rows = std::move(rest);
  }
  std::ranges::sort(decoded);
  return decoded;
}

void Job::FlagNeedsOfFrames(const BoundExpr& call, const Video& video, const Rows& rows,
                            std::vector<std::uint8_t>& needs) {
  const Frames none;
  const Evaluator evaluator = EvaluatorFor(none);
  const std::shared_ptr<Encoder>& encoder = call.function->signature().encoder;
  Rows lacking = RowRange(0, rows.size());  // Places in `rows`.
  if (encoder) {
    const Outcome outcome = call.is_edited
                                ? evaluator.Evaluate(*call.args.back(), rows, Effort::kCacheOnly)
                                : Outcome{Column::Repeat(Type::Text(), "", 1)};
    const Column given = outcome.values.Broadcast(rows.size());
    const bool are_lists = given.type().is_list();
    const Column& edits = are_lists ? given.child(0) : given;
    std::erase_if(lacking, [&](std::uint32_t place) {
      const std::int64_t frame = FromHandle(HandleOf(rows[place])).frame_number;
      const auto is_there = [&](std::uint32_t i) {
        return edits.IsNull(i) || state_->context.intermediates->Has(
                                      {encoder->version(), video.segment, frame, edits.Text(i)});
      };
      const std::vector<std::uint32_t>& offsets = given.data().offsets;
      return !outcome.faults.Has(place) &&
             (are_lists
                  ? std::ranges::all_of(RowRange(offsets[place], offsets[place + 1]), is_there)
                  : is_there(place));
    });
  }
  if (lacking.empty()) return;
  const Outcome known = evaluator.Evaluate(call, Pick(rows, lacking), Effort::kCacheOnly);
  for (std::size_t i = 0; i < lacking.size(); ++i) needs[lacking[i]] = known.faults.Has(i);
}

Rows Job::FramesFor(std::span<const std::uint32_t> rows) const {
  Rows frames;
  for (const std::uint32_t row : rows) {
    if (state_->traits.looks_back) frames.push_back(frames_before_.at(HandleOf(row)));
    frames.push_back(FromHandle(HandleOf(row)).frame_number);
  }
  SortDistinct(frames);
  return frames;
}

void Job::FetchAhead(Prefetcher& prefetcher) {
  std::vector<std::shared_ptr<Prefetcher::Request>> requests;
  for (Task& task : tasks_) {
    if (!task.video || !IsUrl(task.video->source)) continue;
    const Rows rows =
        RowsToDecode(*task.video, {pending_.data() + task.begin, pending_.data() + task.end});
    if (rows.empty()) continue;
    task.request = prefetcher.RequestFor(*task.video, FramesFor(rows));
    if (!task.request) break;
    requests.push_back(task.request);
  }
  prefetcher.Add(requests);
}

void Job::Start(Task& task) {
  if (task.request) state_->prefetcher->Use(*task.request);
  Rows rows(pending_.data() + task.begin, pending_.data() + task.end);
  if (state_->traits.without_pixels) rows = Try(rows, Effort::kNoPixels, {}).PendingRows();
  rows = RowsToDecode(*task.video, std::move(rows));
  const Rows frames = FramesFor(rows);
  if (frames.empty()) return;
  std::vector<std::string_view> edits;
  for (const ExprPtr& call : state_->call_exprs) {
    if (call->reads_pixels() && !cached_.at(call->id).Settles(rows))
      edits.push_back(FixedEdits(*call).value_or(""));
  }
  task.stream.emplace(
      *state_->context.frames, *task.video, frames,
      StoredFrames::Choose(*task.video, frames, task.keyframe, edits, state_->stored_edits,
                           state_->context.measurements, state_->store));
}

void Job::Decode(Task& task, std::size_t begin, std::size_t end, Frames& frames) {
  // While this thread has the task to itself, the others go on to other blocks.
  if (task.block && begin == task.begin) Try({pending_[begin]}, Effort::kNoPixels, {});
  if (!task.video || !state_->decodes) return;
  if (begin == task.begin) Start(task);
  if (!task.stream) return;
  const std::int64_t last = HandleOf(pending_[end - 1]);
  frames.insert(task.last_given.begin(), task.last_given.end());
  task.stream->ReadUntil(last, frames, [&] {
    return IsSpent() ? OverBudget() : state_->context.cancelled ? Stopped() : absl::OkStatus();
  });
  task.last_given.clear();
  if (const auto newest = frames.find(last);
      state_->traits.looks_back && !task.stream->done() && newest != frames.end())
    task.last_given.insert(*newest);
}

}  // namespace viva
