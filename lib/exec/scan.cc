#include <algorithm>
#include <cmath>

#include "core/column_builder.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/evaluator.h"
#include "exec/operator.h"
#include "exec/video_access.h"
#include "plan/columns.h"

namespace viva {
namespace {

// The exact scan: it proposes every row, in order. Short videos share a batch.
class Scan final : public Operator {
 public:
  Scan(const step::Scan& scan, bool whole_gops, QueryContext& context)
      : scan_(scan),
        table_(*scan.table),
        whole_gops_(whole_gops),
        context_(context),
        per_video_(PerVideoValues(table_)) {
    videos_ = RowRange(0, table_.videos.size());
    if (scan.video_filter) {
      const Outcome test = Evaluator(per_video_).Filter(*scan.video_filter, videos_);
      std::erase_if(videos_, [&](std::uint32_t video) {
        return !test.faults.Has(video) && !test.values.IsTrue(video);
      });
    }
    for (const std::uint32_t video : videos_)
      context.monitor.progress.total += GuessRows(table_.videos[video]);
  }

  NextBatch Next() override {
    Columns columns;
    while (columns.video.size() < kBatchRows) {
      if (next_row_ == rows_) {
        if (next_video_ == videos_.size()) break;
        RETURN_IF_ERROR(StartVideo(videos_[next_video_++]));
      }
      Append(EndOfBatch(kBatchRows - columns.video.size()), columns);
      if (next_row_ < rows_) break;
    }
    if (columns.video.empty()) return std::nullopt;
    return Finish(std::move(columns));
  }

 private:
  struct Columns {
    Rows video;
    std::vector<std::int64_t> frame_number;
    std::vector<double> time;
    std::vector<double> duration;
    ColumnBuilder timestamp{Type::Timestamp()};
    std::vector<std::int64_t> frame;
  };

  std::int64_t GuessRows(const Video& video) const {
    const auto frames = static_cast<double>(video.segment.frames);
    return static_cast<std::int64_t>(
        table_.fps ? std::min(frames, std::ceil(video.segment.duration * *table_.fps)) : frames);
  }

  absl::Status StartVideo(std::uint32_t place) {
    const Video& video = table_.videos[video_ = place];
    RETURN_IF_ERROR(CheckUnchanged(video));
    const std::vector<bool>& needed = scan_.needed;
    if (table_.fps || whole_gops_ || needed[kTimeSlot] || needed[kDurationSlot] ||
        needed[kTimestampSlot]) {
      ASSIGN_OR_RETURN(timeline_, LoadTimeline(video, &context_.store.segments));
    }
    if (table_.fps) sampled_ = timeline_.Sample(*table_.fps);
    rows_ = table_.fps ? sampled_.size() : video.segment.frames;
    next_row_ = 0;
    context_.monitor.progress.total += static_cast<std::int64_t>(rows_) - GuessRows(video);
    return absl::OkStatus();
  }

  // One past the last row has the frame one past the last.
  std::int64_t FrameOf(std::size_t row) const {
    if (row == rows_) return table_.videos[video_].segment.frames;
    return table_.fps ? sampled_[row] : static_cast<std::int64_t>(row);
  }

  std::size_t EndOfBatch(std::size_t room) const {
    std::size_t end = std::min(rows_, next_row_ + room);
    if (!whole_gops_ || end == rows_) return end;
    // An endless GOP is cut all the same, to keep memory flat.
    const std::size_t furthest = std::min(rows_, end + kBatchRows);
    const std::int64_t end_of_gop = timeline_.EndOfGop(FrameOf(end - 1));
    while (end < furthest && FrameOf(end) < end_of_gop) ++end;
    return end;
  }

  void Append(std::size_t end, Columns& columns) {
    const Video& video = table_.videos[video_];
    const std::size_t begin = std::exchange(next_row_, end);
    const auto fill = [&](FrameSlot slot, auto& column, const auto& value_of) {
      if (!scan_.needed[slot]) return;
      column.resize(column.size() + (end - begin));
      auto* out = column.data() + column.size() - (end - begin);
      for (std::size_t row = begin; row < end; ++row) *out++ = value_of(row);
    };
    const auto time_of = [&](std::size_t row) { return timeline_.Time(FrameOf(row)); };
    columns.video.insert(columns.video.end(), end - begin, video_);
    fill(kFrameNumberSlot, columns.frame_number, [&](std::size_t row) { return FrameOf(row); });
    fill(kFrameSlot, columns.frame,
         [&](std::size_t row) { return ToHandle({video.id, FrameOf(row)}); });
    fill(kTimeSlot, columns.time, time_of);
    fill(kDurationSlot, columns.duration,
         [&](std::size_t row) { return time_of(row + 1) - time_of(row); });
    const std::optional<absl::Time> start = video.Start();
    for (std::size_t row = begin; scan_.needed[kTimestampSlot] && row < end; ++row) {
      columns.timestamp.Append(start ? *start + absl::Microseconds(std::round(time_of(row) * 1e6))
                                     : Value());
    }
  }

  Batch Finish(Columns columns) const {
    Batch batch{columns.video.size(), std::vector<Column>(scan_.needed.size())};
    for (std::size_t slot = 0; slot < scan_.needed.size(); ++slot) {
      if (scan_.needed[slot] && IsPerVideo(slot))
        batch.columns[slot] = per_video_.columns[slot].Take(columns.video);
    }
    const auto set = [&](FrameSlot slot, Column column) {
      if (scan_.needed[slot]) batch.columns[slot] = std::move(column);
    };
    set(kFrameNumberSlot, Column::Of(Type::BigInt(), std::move(columns.frame_number)));
    set(kTimeSlot, Column::Of(std::move(columns.time)));
    set(kDurationSlot, Column::Of(std::move(columns.duration)));
    set(kTimestampSlot, std::move(columns.timestamp).Finish());
    set(kFrameSlot, Column::Of(Type::Image(), std::move(columns.frame)));
    return batch;
  }

  const step::Scan& scan_;
  const Table& table_;
  const bool whole_gops_;
  QueryContext& context_;
  const Batch per_video_;
  Rows videos_;  // Places in the table.
  std::size_t next_video_ = 0;

  std::uint32_t video_ = 0;
  Timeline timeline_;
  Rows sampled_;
  std::size_t rows_ = 0;
  std::size_t next_row_ = 0;
};

}  // namespace

OperatorPtr MakeScan(const step::Scan& scan, bool whole_gops, QueryContext& context) {
  return std::make_unique<Scan>(scan, whole_gops, context);
}

}  // namespace viva
