#include <algorithm>
#include <deque>
#include <memory>
#include <optional>

#include "exec/operator.h"
#include "exec/temporal/neighbours.h"
#include "exec/temporal/shots.h"
#include "exec/temporal/tracking/track_reader.h"
#include "plan/nodes.h"

namespace viva {
namespace {

// Under a LIMIT, the first batch has only this many rows, and each later one twice as many.
constexpr std::size_t kFirstRows = 256;

class TemporalColumn {
 public:
  TemporalColumn(const node::TemporalOp& temporal_op, const node::Evaluate& node,
                 QueryContext& context)
      : temporal_op_(temporal_op),
        unmetered_(context.Unmetered()),
        table_(std::make_shared<FrameRows>(*temporal_op.table, context)),
        subplan_(*temporal_op.subplan, *table_, context) {
    if (temporal_op.kind == node::TemporalOp::Kind::kTrack)
      tracks_.emplace(temporal_op_.tracking, table_, subplan_, context);
    if (temporal_op.wanted)
      wanted_.emplace(Standalone({.outputs = {temporal_op.wanted}}, node.frame_slot), unmetered_);
    if (temporal_op.kind == node::TemporalOp::Kind::kShots)
      shots_.emplace(temporal_op_, *table_, subplan_, unmetered_);
  }

  absl::Status AddTo(Batch& batch) {
    const Column frames = batch.columns[temporal_op_.frame_slot];
    Rows places = RowRange(0, batch.size);
    if (wanted_) {
      ASSIGN_OR_RETURN(const Column wanted, wanted_->Run(batch));
      places = RowsWhere(wanted.Truths());
    }
    std::erase_if(places, [&](std::uint32_t row) { return frames.IsNull(row); });

    // After a join or a sort, frames come in any order and more than once.
    std::vector<std::int64_t> distinct = frames.Take(places).data().ints;
    SortDistinct(distinct);
    ASSIGN_OR_RETURN(const Column values, ValuesFor(distinct));
    Rows sources;
    for (const std::uint32_t row : places)
      sources.push_back(std::ranges::lower_bound(distinct, frames.data().ints[row]) -
                        distinct.begin());
    batch.columns.resize(temporal_op_.slot + 1);
    batch.columns[temporal_op_.slot] = values.Take(sources).Spread(places, batch.size);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Column> ValuesFor(std::span<const std::int64_t> frames) {
    if (tracks_) return tracks_->Read(frames);
    std::vector<WantedRows> videos;
    for (const std::int64_t frame : frames) {
      if (videos.empty() || videos.back().clock.video() != FromHandle(frame).video_id) {
        ASSIGN_OR_RETURN(VideoClock clock, VideoClock::Of(*table_, frame));
        videos.push_back({std::move(clock)});
      }
      videos.back().rows.push_back(videos.back().clock.RowOf(frame));
    }
    using enum node::TemporalOp::Kind;
    if (temporal_op_.kind == kClip) return ComputeClip(temporal_op_, videos, subplan_);
    if (temporal_op_.kind == kShots) return shots_->Read(videos);
    if (temporal_op_.kind == kNearby) return ComputeNearby(temporal_op_, videos, subplan_);
    return ComputeStable(temporal_op_, videos, subplan_);
  }

  const node::TemporalOp temporal_op_;
  QueryContext unmetered_;
  const std::shared_ptr<FrameRows> table_;
  SubplanRunner subplan_;
  std::optional<TrackReader> tracks_;
  std::optional<SubplanRunner> wanted_;
  std::optional<ShotReader> shots_;
};

class TemporalOperator final : public Operator {
 public:
  TemporalOperator(const node::Evaluate& node, OperatorPtr input, QueryContext& context)
      : input_(std::move(input)), most_rows_(node.may_stop_early ? kFirstRows : 2 * kBatchRows) {
    for (const node::TemporalOp& temporal_op : node.temporal_ops)
      columns_.emplace_back(temporal_op, node, context);
  }

  NextBatch Next() override {
    if (rest_.size == 0) {
      ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
      if (!batch || batch->size == 0) return batch;
      rest_ = *std::move(batch);
    }
    Batch batch = rest_.Slice(0, std::min(most_rows_, rest_.size));
    rest_ = rest_.Slice(batch.size, rest_.size);
    most_rows_ = std::min(2 * most_rows_, 2 * kBatchRows);
    for (TemporalColumn& column : columns_) RETURN_IF_ERROR(column.AddTo(batch));
    return batch;
  }

  std::optional<Window> watermark() const override {
    return rest_.size == 0 ? input_->watermark() : std::nullopt;
  }

 private:
  OperatorPtr input_;
  std::deque<TemporalColumn> columns_;
  std::size_t most_rows_;
  Batch rest_;
};

}  // namespace

OperatorPtr MakeTemporalOperator(const node::Evaluate& evaluate, OperatorPtr input,
                                 QueryContext& context) {
  return std::make_unique<TemporalOperator>(evaluate, std::move(input), context);
}

}  // namespace viva
