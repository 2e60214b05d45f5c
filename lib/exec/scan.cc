#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/status.h"
#include "core/values.h"
#include "exec/evaluator.h"
#include "exec/frame_rows.h"
#include "exec/operator.h"
#include "exec/rehearsal.h"
#include "exec/search.h"
#include "exec/video_access.h"
#include "exec/zone_test.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

// The first and the last value that a column of time can have in the video.
Column ZoneMapOf(const Video& video, const Field& column, FrameSlot slot) {
  const Segment& segment = video.segment;
  const std::optional<absl::Time> start = video.Start();
  if (slot == kFrameNumberSlot)
    return Column::Of(column.type, std::vector<std::int64_t>{0, segment.frames - 1});
  if (slot == kTimeSlot) return Column::Of({0, segment.duration});
  if (!start) return Column::Repeat(column.type, {}, 2);
  return Column::Of(column.type, std::vector<std::int64_t>{
                                     absl::ToUnixMicros(*start),
                                     absl::ToUnixMicros(*start + absl::Seconds(segment.duration))});
}

// The places in the table of the videos that may have a row that passes.
Rows ChooseVideos(const step::Scan& scan, const Batch& per_video, const JoinTables& tables) {
  Rows videos = RowRange(0, per_video.size);
  if (scan.video_filter) {
    const Outcome test = Evaluator(per_video, tables).Filter(*scan.video_filter, videos);
    std::erase_if(videos, [&](std::uint32_t video) {
      return !test.faults.Has(video) && !test.values.IsTrue(video);
    });
  }
  for (const FrameSlot slot : {kFrameNumberSlot, kTimeSlot, kTimestampSlot}) {
    const Field column = FrameColumns({})[slot];
    if (const ZoneTest may_pass = ZoneTestFor(scan.filter, InputTerm(slot, column))) {
      std::erase_if(videos, [&](std::uint32_t video) {
        return !may_pass(ZoneMapOf(scan.table->videos[video], column, slot));
      });
    }
  }
  return videos;
}

// The exact scan: it proposes every row, in order, as a batch whose one column is the frame. Short
// videos share a batch.
class Scan final : public Operator {
 public:
  Scan(const step::Scan& scan, std::shared_ptr<FrameRows> rows, const Terms& decoding_calls,
       QueryContext& context)
      : table_(*scan.table),
        frame_rows_(std::move(rows)),
        context_(context),
        videos_(ChooseVideos(scan, frame_rows_->per_video(), *context.tables)) {
    for (const TermPtr& call : decoding_calls) decoding_calls_.emplace_back(*call);
    for (const std::uint32_t video : videos_) guessed_rows_ += GuessRows(table_.videos[video]);
    context.monitor.progress.total += guessed_rows_;
  }

  std::int64_t guessed_rows() const { return guessed_rows_; }

  NextBatch Next() override {
    std::vector<std::int64_t> handles;
    // The end of a long video is a batch of its own, so that the next starts with a whole chunk.
    while (handles.empty() ||
           (next_row_ == rows_ && next_video_ < videos_.size() &&
            handles.size() + GuessRows(table_.videos[videos_[next_video_]]) <= kBatchRows)) {
      if (next_row_ == rows_) {
        if (next_video_ == videos_.size()) return std::nullopt;
        RETURN_IF_ERROR(StartVideo(table_.videos[videos_[next_video_++]]));
      }
      Append(EndOfBatch(), handles);
    }
    return FrameRows::BatchOf(std::move(handles));
  }

 private:
  std::int64_t GuessRows(const Video& video) const {
    const auto frames = static_cast<double>(video.segment.frames);
    return static_cast<std::int64_t>(
        table_.fps ? std::min(frames, std::ceil(video.segment.duration * *table_.fps)) : frames);
  }

  absl::Status StartVideo(const Video& video) {
    video_ = &video;
    constexpr std::size_t kVideosAhead = 2 * std::size_t{Network::kRequestsAtOnce};
    for (; expected_ < std::min(videos_.size(), next_video_ + kVideosAhead); ++expected_)
      context_.archive.files->Expect(table_.videos[videos_[expected_]].Address());
    RETURN_IF_ERROR(CheckUnchanged(video, context_.archive));
    // Cutting a GOP in two costs decoding. Cutting a chunk of results costs a warm query much more.
    const auto is_warm = [&](const CallKey& call) {
      return context_.store.results.HasAny(call, video.segment.id).value_or(false);
    };
    whole_gops_ = !decoding_calls_.empty() &&
                  GuessRows(video) > static_cast<std::int64_t>(kBatchRows) &&
                  (context_.tally->stats().frames_decoded > 0 ||
                   std::ranges::none_of(decoding_calls_, is_warm));
    const bool needs_timing = whole_gops_ || !Timing::HasEveryFrame(video, table_.fps);
    ASSIGN_OR_RETURN(timing_, needs_timing ? frame_rows_->TimingOf(video) : nullptr);
    rows_ = timing_ ? timing_->rows() : video.segment.frames;
    context_.whole_tally->NoteVideo(video.id);
    next_row_ = 0;
    context_.monitor.progress.total += static_cast<std::int64_t>(rows_) - GuessRows(video);
    return absl::OkStatus();
  }

  std::int64_t FrameOf(std::size_t row) const {
    return timing_ ? timing_->FrameOf(row) : static_cast<std::int64_t>(row);
  }

  std::size_t EndOfBatch() const {
    std::size_t end = std::min(rows_, next_row_ + kBatchRows);
    if (end == rows_) return end;
    const std::int64_t last = FrameOf(end - 1);
    const std::int64_t boundary = whole_gops_ ? timing_->timeline.EndOfGop(last)
                                              : (last / kMostFramesAChunk + 1) * kMostFramesAChunk;
    // An endless GOP is cut all the same, to keep memory flat.
    const std::size_t furthest = std::min(rows_, end + kBatchRows);
    while (end < furthest && FrameOf(end) < boundary) ++end;
    return end;
  }

  void Append(std::size_t end, std::vector<std::int64_t>& handles) {
    const std::size_t begin = std::exchange(next_row_, end);
    const std::int64_t first = ToHandle({video_->id, 0});
    const auto add = [&](const auto& frames) {
      const auto added =
          frames | std::views::transform([first](std::int64_t frame) { return first + frame; });
      const std::size_t before = handles.size();
      handles.resize(before + (end - begin));
      std::ranges::copy(added, handles.data() + before);
    };
    timing_ && timing_->listed ? add(std::span(*timing_->listed).subspan(begin, end - begin))
                               : add(std::views::iota(begin, end));
  }

  const Table& table_;
  const std::shared_ptr<FrameRows> frame_rows_;
  QueryContext& context_;
  std::vector<CallKey> decoding_calls_;
  const Rows videos_;  // Places in the table.
  std::int64_t guessed_rows_ = 0;
  std::size_t next_video_ = 0;
  std::size_t expected_ = 0;  // The videos whose servers have been asked about them.

  const Video* video_ = nullptr;
  bool whole_gops_ = false;
  std::shared_ptr<const Timing> timing_;
  std::size_t rows_ = 0;
  std::size_t next_row_ = 0;
};

// Proposes the frames that a plan lists.
class Listed final : public Operator {
 public:
  Listed(Column frames, QueryContext& context) : frames_(std::move(frames)) {
    std::int64_t noted = 0;
    for (const std::int64_t frame : frames_.data().ints) {
      if (const std::int64_t video = FromHandle(frame).video_id;
          video != std::exchange(noted, video))
        context.whole_tally->NoteVideo(video);
    }
    if (!context.is_round)
      context.monitor.progress.total += static_cast<std::int64_t>(frames_.size());
  }

  NextBatch Next() override {
    const std::size_t begin = std::exchange(next_, std::min(frames_.size(), next_ + kBatchRows));
    if (begin == next_) return std::nullopt;
    return FrameRows::BatchOf(frames_.Slice(begin, next_).data().ints);
  }

 private:
  Column frames_;
  std::size_t next_ = 0;
};

// Proposes those that an index chooses.
class Indexed final : public Operator {
 public:
  Indexed(std::function<absl::StatusOr<std::vector<std::int64_t>>()> search, QueryContext& context)
      : search_(std::move(search)), context_(context) {}

  NextBatch Next() override {
    if (!found_) {
      ASSIGN_OR_RETURN(std::vector<std::int64_t> frames, search_());
      found_.emplace(Column::Of(Type::Image(), std::move(frames)), context_);
    }
    return found_->Next();
  }

 private:
  std::function<absl::StatusOr<std::vector<std::int64_t>>()> search_;
  QueryContext& context_;
  std::optional<Listed> found_;
};

class Counted final : public Operator {
 public:
  Counted(OperatorPtr chooser, Tally& tally) : chooser_(std::move(chooser)), tally_(tally) {}

  NextBatch Next() override {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, chooser_->Next());
    if (batch)
      tally_.Account(
          [&](Tally::Work& work) { work.rows_scanned += static_cast<std::int64_t>(batch->size); });
    return batch;
  }

 private:
  OperatorPtr chooser_;
  Tally& tally_;
};

OperatorPtr MakeSearch(const Search::Parts& parts) {
  switch (parts.search.kind) {
    case step::Search::Kind::kLimit: return MakeLimitSearch(parts);
    case step::Search::Kind::kDurations: return MakeDurationSearch(parts);
    case step::Search::Kind::kFirstHits: return MakeFirstHitSearch(parts);
    case step::Search::Kind::kCertified: break;
  }
  return MakeCertifiedSearch(parts);
}

}  // namespace

OperatorPtr MakeFrames(const step::Scan& scan, const Terms& decoding_calls,
                       const std::shared_ptr<FrameRows>& table, bool is_unbroken,
                       QueryContext& context) {
  if (scan.only) return std::make_unique<Listed>(*scan.only, context);
  auto all = std::make_unique<Scan>(scan, table, decoding_calls, context);
  const std::int64_t size = all->guessed_rows();
  OperatorPtr frames = std::move(all);
  if (context.rehearsal)
    frames = context.rehearsal->Thin(std::move(frames), size, is_unbroken, context);
  if (context.profile) frames = std::make_unique<Counted>(std::move(frames), *context.tally);
  return frames;
}

OperatorPtr MakeScan(const step::Scan& scan, const step::Evaluate& evaluate,
                     QueryContext& context) {
  const auto table = std::make_shared<FrameRows>(*scan.table, context);
  step::Evaluate over_frames = table->OverFrames(evaluate);
  // Hints may have left nothing to spare, and a search of one row of each video needs its goal.
  const bool searches = scan.search && !AllCallsIn(evaluate).empty() &&
                        (!scan.search->goal || evaluate.outputs[*scan.search->goal]);
  if (searches) {
    // It vouches for rows that were never tested.
    if (scan.search->accuracy.precision) over_frames.filter = nullptr;
    return MakeEvaluate(over_frames, MakeSearch({scan, *scan.search, evaluate, table, context}),
                        Feed::kChooser, context);
  }
  if (scan.nearest && context.indexes && !scan.only) {
    const auto search = [&, table] { return SearchIndex(scan, evaluate, table, context); };
    return MakeEvaluate(over_frames, std::make_unique<Indexed>(search, context), Feed::kScan,
                        context);
  }
  Terms calls = CallsIn(TermsOf(evaluate));
  std::erase_if(calls, [](const TermPtr& call) { return !call->reads_pixels(); });
  return MakeEvaluate(over_frames, MakeFrames(scan, calls, table, evaluate.may_stop_early, context),
                      context.is_round ? Feed::kChooser : Feed::kScan, context);
}

}  // namespace viva
