#include <algorithm>
#include <deque>
#include <memory>
#include <optional>

#include "exec/neighbours.h"
#include "exec/operator.h"
#include "exec/tracks.h"
#include "plan/steps.h"

namespace viva {
namespace {

// Under a LIMIT, the rows that are probed for at first. It doubles from there.
constexpr std::size_t kFirstRows = 256;

class ProbedColumn {
 public:
  ProbedColumn(const step::Probe& probe, const step::Evaluate& step, QueryContext& context)
      : probe_(probe),
        quiet_(context.Quiet()),
        table_(std::make_shared<FrameRows>(*probe.table, context)),
        asker_(*probe.question, *table_, context),
        tracks_(probe.tracking, asker_),
        is_rehearsal_(context.rehearsal != nullptr) {
    if (probe.wanted)
      wanted_.emplace(Standalone({.outputs = {probe.wanted}}, step.frame_slot), quiet_);
  }

  absl::Status AddTo(Batch& batch) {
    const Column frames = batch.columns[probe_.frame_slot];
    Rows places = RowRange(0, batch.size);
    if (wanted_) {
      ASSIGN_OR_RETURN(const Column wanted, wanted_->Ask(batch));
      places = RowsWhere(wanted.Truths());
    }
    std::erase_if(places, [&](std::uint32_t row) { return frames.IsNull(row); });

    // After a join or a sort, frames come in any order and more than once.
    std::vector<std::int64_t> distinct = frames.Take(places).data().ints;
    std::ranges::sort(distinct);
    distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
    ASSIGN_OR_RETURN(const Column values, ValuesFor(distinct));
    Rows sources;
    for (const std::uint32_t row : places)
      sources.push_back(std::ranges::lower_bound(distinct, frames.data().ints[row]) -
                        distinct.begin());
    batch.columns.resize(probe_.slot + 1);
    batch.columns[probe_.slot] = values.Take(sources).Spread(places, batch.size);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<Column> ValuesFor(std::span<const std::int64_t> frames) {
    std::vector<WantedRows> videos;
    for (const std::int64_t frame : frames) {
      if (videos.empty() || videos.back().clock.video() != FromHandle(frame).video_id) {
        ASSIGN_OR_RETURN(VideoClock clock, VideoClock::Of(*table_, frame));
        videos.push_back({std::move(clock)});
      }
      videos.back().rows.push_back(videos.back().clock.RowOf(frame));
    }
    if (probe_.kind == step::Probe::Kind::kTrack) return tracks_.Read(videos);
    if (probe_.kind == step::Probe::Kind::kClip) return AskClip(probe_, videos, asker_);
    if (probe_.kind == step::Probe::Kind::kNearby) return AskNearby(probe_, videos, asker_);
    // A rehearsal makes up truths in runs, but any other value anew for each row.
    return AskStable(probe_, videos, asker_,
                     is_rehearsal_ && probe_.question->outputs[0]->type != Type::Boolean());
  }

  const step::Probe probe_;
  QueryContext quiet_;
  const std::shared_ptr<FrameRows> table_;
  Asker asker_;
  TrackReader tracks_;
  std::optional<Asker> wanted_;
  const bool is_rehearsal_;
};

class Prober final : public Operator {
 public:
  Prober(const step::Evaluate& step, OperatorPtr input, QueryContext& context)
      : input_(std::move(input)), most_rows_(step.may_stop_early ? kFirstRows : 2 * kBatchRows) {
    for (const step::Probe& probe : step.probes) columns_.emplace_back(probe, step, context);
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
    for (ProbedColumn& column : columns_) RETURN_IF_ERROR(column.AddTo(batch));
    return batch;
  }

  std::optional<Window> horizon() const override {
    return rest_.size == 0 ? input_->horizon() : std::nullopt;
  }

 private:
  OperatorPtr input_;
  std::deque<ProbedColumn> columns_;
  std::size_t most_rows_;
  Batch rest_;
};

}  // namespace

OperatorPtr MakeProber(const step::Evaluate& evaluate, OperatorPtr input, QueryContext& context) {
  return std::make_unique<Prober>(evaluate, std::move(input), context);
}

}  // namespace viva
