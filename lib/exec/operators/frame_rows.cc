#include "exec/operators/frame_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/column_builder.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/environment.h"
#include "plan/columns.h"
#include "video/video_source.h"

namespace viva {
namespace {

using Handles = std::span<const std::int64_t>;

// Enough for the batches in flight, be they of a few long videos or of many photos.
constexpr std::size_t kMostFramesHeld = 1 << 18;
constexpr std::size_t kFewestVideosHeld = 3;

Column FrameNumbers(const Column& frames) {
  std::vector<std::int64_t> numbers = frames.data().ints;
  for (std::int64_t& number : numbers) number = FromHandle(number).frame_number;
  return Column::Of(Type::BigInt(), std::move(numbers));
}

}  // namespace

FrameRows::FrameRows(const Table& table, const QueryContext& context)
    : catalog_(context.catalog()),
      table_(table),
      video_source_(context.video_source()),
      transcripts_(context.store().transcripts),
      metrics_(context.metrics),
      per_video_(PerVideoValues(table)),
      tracks_(kFewestVideosHeld + context.environment().threads()) {}

absl::StatusOr<std::shared_ptr<const Timing>> FrameRows::TimingOf(const Video& video) {
  const MutexLock lock(mutex_);
  if (const auto held = timings_.find(video.id); held != timings_.end()) return held->second;
  while (frames_held_ > kMostFramesHeld && oldest_first_.size() >= kFewestVideosHeld) {
    frames_held_ -= timings_.extract(oldest_first_.front()).mapped()->timeline.frames();
    oldest_first_.pop_front();
  }
  ASSIGN_OR_RETURN(Timing timing, Timing::Of(video, table_.fps, video_source_, metrics_.get()));
  frames_held_ += timing.timeline.frames();
  oldest_first_.push_back(video.id);
  return timings_[video.id] = std::make_shared<const Timing>(std::move(timing));
}

Batch FrameRows::BatchOf(std::vector<std::int64_t> frames) {
  Batch batch{frames.size(), std::vector<Column>(kFrameSlot + 1)};
  batch.columns[kFrameSlot] = Column::Of(Type::Image(), std::move(frames));
  return batch;
}

node::Evaluate FrameRows::OverFrames(node::Evaluate evaluate) {
  const std::vector<Field> fields = FrameColumns(table_);
  const ExprPtr frame = InputExpr(kFrameSlot, fields[kFrameSlot]);
  ExprList columns;
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    const auto kernel = [self = shared_from_this(), slot](std::span<const Column> args, std::size_t,
                                                          Faults& faults) {
      if (IsPerVideo(slot)) return self->PerVideo(slot, args[0]);
      if (slot == kTranscriptSlot) return self->Transcripts(args[0], faults);
      return slot == kFrameNumberSlot ? FrameNumbers(args[0]) : self->Times(slot, args[0], faults);
    };
    columns.push_back(slot == kFrameSlot ? frame
                                         : ScalarExpr("column " + fields[slot].name,
                                                      fields[slot].type, {frame}, kernel));
  }
  for (node::TemporalOp& temporal_op : evaluate.temporal_ops) {
    if (temporal_op.wanted) temporal_op.wanted = Substitute(temporal_op.wanted, columns);
    columns.resize(temporal_op.slot);
    columns.push_back(InputExpr(temporal_op.slot, {"probe", temporal_op.type()}));
  }
  const auto convert = [&](ExprPtr& expr) {
    if (!expr) return;
    for (const ExprPtr& call : CallsIn({expr})) {
      const Detail detail = evaluate.details.at(call->id);
      evaluate.details[Substitute(call, columns)->id] = detail;
    }
    expr = Substitute(expr, columns);
  };
  std::ranges::for_each(evaluate.outputs, convert);
  convert(evaluate.filter);
  convert(evaluate.watermark);
  return evaluate;
}

void FrameRows::ForEachVideo(const Column& frames, const auto& visit) const {
  const Handles handles = frames.data().ints;
  for (std::size_t begin = 0; begin < handles.size();) {
    const std::int64_t video = FromHandle(handles[begin]).video_id;
    const Handles rest = handles.subspan(begin);
    const Handles run(rest.begin(), std::ranges::lower_bound(rest, ToHandle({video + 1, 0})));
    visit(std::ranges::lower_bound(table_.videos, video, {}, &Video::id) - table_.videos.begin(),
          begin, run);
    begin += run.size();
  }
}

Column FrameRows::PerVideo(std::size_t slot, const Column& frames) const {
  Rows places;
  places.reserve(frames.size());
  ForEachVideo(frames, [&](std::uint32_t place, std::size_t, Handles run) {
    places.insert(places.end(), run.size(), place);
  });
  return per_video_.columns[slot].Take(places);
}

Column FrameRows::Times(std::size_t slot, const Column& frames, Faults& faults) {
  const bool is_timestamp = slot == kTimestampSlot;
  Column::Data out{.type = is_timestamp ? Type::Timestamp() : Type::Double(),
                   .size = frames.size()};
  is_timestamp ? out.ints.resize(out.size) : out.doubles.resize(out.size);
  ForEachVideo(frames, [&](std::size_t place, std::size_t first, Handles run) {
    const std::optional<absl::Time> start = table_.videos[place].Start();
    if (is_timestamp && !start) {
      out.valid.resize(out.size, 1);
      std::fill_n(out.valid.data() + first, run.size(), 0);
      return;
    }
    const absl::StatusOr<std::shared_ptr<const Timing>> timing = TimingOf(table_.videos[place]);
    const auto fill = [&](auto& values, const auto& value_of) {
      for (std::size_t i = 0; i < run.size(); ++i)
        values[first + i] = value_of(FromHandle(run[i]).frame_number);
    };
    if (!timing.ok()) {
      for (std::size_t i = 0; i < run.size(); ++i) faults.Set(first + i, timing.status());
    } else if (const Timeline& timeline = (*timing)->timeline; slot == kTimeSlot) {
      fill(out.doubles, [&](std::size_t frame) { return timeline.Time(frame); });
    } else if (slot == kDurationSlot) {
      fill(out.doubles, [&](std::size_t frame) {
        return timeline.Time((*timing)->EndOf(frame)) - timeline.Time(frame);
      });
    } else {
      const std::int64_t micros = absl::ToUnixMicros(start.value_or(absl::UnixEpoch()));
      const auto after = [&](double seconds) { return micros + std::llround(seconds * 1e6); };
      if (const Video& video = table_.videos[place]; video.segment.capture.clock.empty()) {
        fill(out.ints, [&](std::size_t frame) { return after(timeline.Time(frame)); });
      } else {
        fill(out.ints,
             [&](std::size_t frame) { return after(video.ElapsedAt(timeline.Time(frame))); });
      }
    }
  });
  return Column(std::move(out));
}

Column FrameRows::Transcripts(const Column& frames, Faults& faults) {
  ColumnBuilder texts(Type::Text());
  ForEachVideo(frames, [&](std::size_t place, std::size_t first, Handles run) {
    const Video& video = table_.videos[place];
    const auto append = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const auto timing, TimingOf(video));
      ASSIGN_OR_RETURN(const auto track,
                       tracks_.Get(video.transcript, [&]() -> absl::StatusOr<CueTrack> {
                         ASSIGN_OR_RETURN(const Cues cues, transcripts_.Read(video));
                         return CueTrack(cues);
                       }));
      for (const std::int64_t frame : run)
        texts.Append(track->At(timing->timeline.Time(FromHandle(frame).frame_number)));
      return absl::OkStatus();
    };
    const absl::Status status = video.transcript.empty() ? absl::OkStatus() : append();
    for (std::size_t row = first; !status.ok() && row < first + run.size(); ++row)
      faults.Set(row, status);
    texts.Append(Column::Repeat(Type::Text(), {}, first + run.size() - texts.size()));
  });
  return std::move(texts).Finish();
}

}  // namespace viva
