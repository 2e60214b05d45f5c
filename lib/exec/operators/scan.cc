#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/status.h"
#include "core/values.h"
#include "exec/environment.h"
#include "exec/eval/evaluator.h"
#include "exec/operator.h"
#include "exec/operators/frame_rows.h"
#include "exec/operators/zone_map_filter.h"
#include "exec/search/search.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "video/video_source.h"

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
  const absl::Time end = *start + absl::Seconds(video.ElapsedAt(segment.duration));
  return Column::Of(column.type,
                    std::vector<std::int64_t>{absl::ToUnixMicros(*start), absl::ToUnixMicros(end)});
}

// The places in the table of the videos that may have a row that passes.
Rows ChooseVideos(const node::Scan& scan, const Batch& per_video, const JoinTables& tables) {
  Rows videos = RowRange(0, per_video.size);
  if (scan.video_filter) {
    const Outcome test = Evaluator(per_video, tables).Filter(*scan.video_filter, videos);
    std::erase_if(videos, [&](std::uint32_t video) {
      return !test.faults.Has(video) && !test.values.IsTrue(video);
    });
  }
  for (const FrameSlot slot : {kFrameNumberSlot, kTimeSlot, kTimestampSlot}) {
    const Field column = FrameColumns({})[slot];
    if (const ZoneTest may_pass = ZoneTestFor(scan.filter, InputExpr(slot, column))) {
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
  Scan(const node::Scan& scan, std::shared_ptr<FrameRows> rows, const ExprList& decoding_calls,
       QueryContext& context)
      : table_(*scan.table),
        frame_rows_(std::move(rows)),
        context_(context),
        videos_(ChooseVideos(scan, frame_rows_->per_video(), *context.join_tables)) {
    for (const ExprPtr& call : decoding_calls) decoding_calls_.emplace_back(*call);
    for (const std::uint32_t video : videos_) guessed_rows_ += GuessRows(table_.videos[video]);
    context.monitor().progress.total += guessed_rows_;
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
      context_.video_source().files->Expect(table_.videos[videos_[expected_]].Address());
    RETURN_IF_ERROR(CheckUnchanged(video, context_.video_source()));
    // Cutting a GOP in two costs decoding. Cutting a chunk of results costs a warm query much more.
    const auto is_warm = [&](const CallKey& call) {
      return context_.store().results.HasAny(call, video.segment.id).value_or(false);
    };
    whole_gops_ = !decoding_calls_.empty() &&
                  GuessRows(video) > static_cast<std::int64_t>(kBatchRows) &&
                  (context_.metrics->stats().frames_decoded > 0 ||
                   std::ranges::none_of(decoding_calls_, is_warm));
    const bool needs_timing = whole_gops_ || !Timing::HasEveryFrame(video, table_.fps);
    ASSIGN_OR_RETURN(timing_, needs_timing ? frame_rows_->TimingOf(video) : nullptr);
    rows_ = timing_ ? timing_->rows() : video.segment.frames;
    context_.query_metrics().WithFindings([&](auto& found) { found.videos.insert(video.id); });
    next_row_ = 0;
    context_.monitor().progress.total += static_cast<std::int64_t>(rows_) - GuessRows(video);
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
  std::size_t expected_ = 0;  // How many videos' servers have been asked about them ahead.

  const Video* video_ = nullptr;
  bool whole_gops_ = false;
  std::shared_ptr<const Timing> timing_;
  std::size_t rows_ = 0;
  std::size_t next_row_ = 0;
};

// Proposes the given frames, which must be in the order of a scan.
OperatorPtr MakeFrameList(const Column& frames, QueryContext& context) {
  std::int64_t noted = 0;
  for (const std::int64_t frame : frames.data().ints) {
    if (const std::int64_t video = FromHandle(frame).video_id; video != std::exchange(noted, video))
      context.query_metrics().WithFindings([&](auto& found) { found.videos.insert(video); });
  }
  if (context.reports_progress)
    context.monitor().progress.total += static_cast<std::int64_t>(frames.size());
  return MakeOperator([frames, next = std::size_t{0}]() mutable -> NextBatch {
    const std::size_t begin = std::exchange(next, std::min(frames.size(), next + kBatchRows));
    if (begin == next) return std::nullopt;
    return FrameRows::BatchOf(frames.Slice(begin, next).data().ints);
  });
}

}  // namespace

OperatorPtr MakeFrames(const node::Scan& scan, const ExprList& decoding_calls,
                       const std::shared_ptr<FrameRows>& table, bool is_contiguous,
                       QueryContext& context) {
  if (scan.only) return MakeFrameList(*scan.only, context);
  auto all = std::make_unique<Scan>(scan, table, decoding_calls, context);
  const std::int64_t size = all->guessed_rows();
  OperatorPtr frames = context.environment().Adapt(std::move(all), size, is_contiguous, context);
  if (!context.profile) return frames;
  return MakeOperator([frames = std::move(frames), metrics = context.metrics] {
    NextBatch batch = frames->Next();
    const auto rows = static_cast<std::int64_t>(batch.ok() && *batch ? (*batch)->size : 0);
    metrics->Account([&](QueryMetrics::NodeWork& work) { work.rows_scanned += rows; });
    return batch;
  });
}

OperatorPtr MakeScan(const node::Scan& scan, const node::Evaluate& evaluate,
                     QueryContext& context) {
  const auto table = std::make_shared<FrameRows>(*scan.table, context);
  const ScanParts parts{scan, evaluate, table, context};
  node::Evaluate over_frames = table->OverFrames(evaluate);
  // Hints may have left nothing to spare, and a search of one row of each video needs its goal.
  const bool searches = scan.search && !AllCallsIn(evaluate).empty() &&
                        (!scan.search->goal || evaluate.outputs[*scan.search->goal]);
  if (searches) {
    // A search for precision vouches for rows that were never tested.
    if (scan.search->accuracy.precision) over_frames.filter = nullptr;
    return MakeEvaluate(over_frames, Search::Make(parts), Feed::kSampler, context);
  }
  if (scan.nearest && context.environment().indexes() && !scan.only) {
    auto nearest = [parts, found = OperatorPtr()]() mutable -> NextBatch {
      if (!found) {
        ASSIGN_OR_RETURN(auto frames, SearchIndex(parts));
        found = MakeFrameList(Column::Of(Type::Image(), std::move(frames)), parts.context);
      }
      return found->Next();
    };
    return MakeEvaluate(over_frames, MakeOperator(std::move(nearest)), Feed::kScan, context);
  }
  ExprList calls = CallsIn(ExprsOf(evaluate));
  std::erase_if(calls, [](const ExprPtr& call) { return !call->reads_pixels(); });
  return MakeEvaluate(over_frames, MakeFrames(scan, calls, table, evaluate.may_stop_early, context),
                      context.reports_progress ? Feed::kScan : Feed::kSampler, context);
}

}  // namespace viva
