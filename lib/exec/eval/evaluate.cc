#include <algorithm>
#include <deque>

#include "core/status.h"
#include "core/values.h"
#include "exec/eval/runner.h"
#include "exec/operator.h"

namespace viva {
namespace {

// After a stop, a running call is waited for this long. It then finishes in the background.
constexpr double kGraceSeconds = 0.4;

// For each segment in a batch, its first and last frame there.
using FrameRanges = absl::flat_hash_map<std::int64_t, std::pair<std::int64_t, std::int64_t>>;

bool Overlap(const FrameRanges& a, const FrameRanges& b) {
  return std::ranges::any_of(a, [&](const auto& entry) {
    const auto other = b.find(entry.first);
    return other != b.end() && entry.second.first <= other->second.second &&
           other->second.first <= entry.second.second;
  });
}

// Feeds its input to a Runner, sorted and split so that nothing is computed twice, and passes on
// the results in the input's order.
class Evaluate final : public Operator {
 public:
  Evaluate(const node::Evaluate& node, OperatorPtr input, Feed feed, QueryContext& context)
      : input_(std::move(input)),
        feed_(feed),
        context_(context),
        state_(std::make_shared<EvaluateState>(node, feed, context)),
        runner_(MakeRunner(state_, context)) {}

  ~Evaluate() override {
    std::optional<Stopwatch> since_stop;
    while (!runner_->Cancel() && !(since_stop && since_stop->seconds() > kGraceSeconds)) {
      // A scratch cache goes with its statement, so no call may outlast that.
      if (!since_stop && !context_.monitor().Poll().ok() && context_.store().results.is_kept())
        since_stop.emplace();
    }
    state_->adaptive_filter.Keep();
  }

  NextBatch Next() override {
    RETURN_IF_ERROR(error_);
    while (true) {
      RETURN_IF_ERROR(context_.Poll());
      Submit();
      if (running_.empty() && input_) return Batch();
      if (running_.empty()) return input_error_.ok() ? NextBatch(std::nullopt) : input_error_;
      std::optional<OutputSlice> slice = runner_->Take();
      if (!slice) continue;
      if (feed_ == Feed::kScan)
        context_.monitor().progress.done += static_cast<std::int64_t>(slice->end - slice->begin);
      watermark_ = slice->watermark;
      error_ = slice->error;
      Part& part = running_.front();
      if (!error_.ok() && (slice->outputs.size == 0 || !part.original_rows.empty())) return error_;
      std::optional<Batch> outputs =
          part.original_rows.empty() ? std::move(slice->outputs) : Restore(*slice, part);
      if (slice->end == part.size) running_.pop_front();
      if (outputs) return outputs;
    }
  }

  std::optional<Window> watermark() const override {
    // With no rows under way here, the input's watermark is the later one.
    const bool is_idle = input_ && running_.empty() && waiting_.empty();
    return is_idle && input_->watermark() ? input_->watermark() : watermark_;
  }

 private:
  // Some of the input, on its way through the runner.
  struct Part {
    Batch rows;
    std::size_t size = 0;
    FrameRanges covered;
    // If sorted by frame: each row's place in the input, and the output so far with its places.
    Rows original_rows;
    std::vector<Batch> outputs;
    Rows output_places;
  };

  void Submit() {
    // Reading ahead could make an earlier node run models whose results are never wanted.
    const bool reads_ahead =
        !state_->node.may_stop_early || (feed_ == Feed::kScan && state_->node.temporal_ops.empty());
    while (running_.empty() || (reads_ahead && runner_->HasRoom())) {
      if (waiting_.empty()) {
        if (!Pull()) return;
        continue;
      }
      // Copies of a video share results, so the second waits for the first's.
      const auto overlaps = [&](const Part& part) {
        return Overlap(waiting_.front().covered, part.covered);
      };
      if (std::ranges::any_of(running_, overlaps)) return;
      runner_->Submit(std::move(waiting_.front().rows));
      running_.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    }
  }

  // Reads from the input into `waiting_`, and returns whether there were any rows.
  bool Pull() {
    // An earlier node that runs functions gives a few rows at a time, which would cut up GOPs.
    const bool gathers =
        feed_ == Feed::kNode && state_->traits.with_pixels && !state_->node.may_stop_early;
    std::vector<Batch> batches;
    for (std::size_t rows = 0; input_;) {
      // The input's error is reported after its earlier rows, which may be all that a LIMIT wants.
      NextBatch batch = input_->Next();
      input_error_ = batch.status();
      if (!batch.ok() || !*batch) {
        input_.reset();
      } else if ((*batch)->size > 0) {
        rows += batches.emplace_back(**std::move(batch)).size;
      }
      if (!gathers || rows >= kBatchRows) break;
    }
    if (!batches.empty()) Split(Batch::Concatenate(batches));
    return !batches.empty();
  }

  // Sorts the batch by frame if that spares decoding, and cuts it where a segment comes again.
  void Split(const Batch& batch) {
    const node::Evaluate& node = state_->node;
    if (!node.frame_slot) return waiting_.push_back({batch, batch.size});
    const std::vector<std::int64_t>& handles = batch.columns[*node.frame_slot].data().ints;
    const bool sorted = feed_ == Feed::kScan || std::ranges::is_sorted(handles);
    if (state_->traits.with_pixels && !node.may_stop_early && !sorted) {
      Rows order = RowRange(0, batch.size);
      std::ranges::stable_sort(order, {}, [&](std::uint32_t row) { return handles[row]; });
      Part part{batch.Take(order), batch.size, {}, order};
      for (const std::int64_t handle : handles) Cover(FromHandle(handle), part.covered);
      return waiting_.push_back(std::move(part));
    }
    FrameRanges covered;
    std::size_t begin = 0;
    for (std::size_t row = 0, end = 1; row < batch.size; row = end++) {
      const FrameRef first = FromHandle(handles[row]);
      const std::int64_t next_video = ToHandle({first.video_id + 1, 0});
      if (sorted) end = std::ranges::lower_bound(handles, next_video) - handles.begin();
      while (end < batch.size && handles[end] >= handles[end - 1] &&
             FromHandle(handles[end]).video_id == first.video_id)
        ++end;
      FrameRanges run;
      Cover(first, run);
      Cover(FromHandle(handles[end - 1]), run);
      if (Overlap(run, covered)) {
        waiting_.push_back({batch.Slice(begin, row), row - begin, std::exchange(covered, {})});
        begin = row;
      }
      Cover(first, covered);
      Cover(FromHandle(handles[end - 1]), covered);
    }
    waiting_.push_back({batch.Slice(begin, batch.size), batch.size - begin, std::move(covered)});
  }

  void Cover(const FrameRef& frame, FrameRanges& covered) const {
    const Video* video = context_.catalog()->FindVideo(frame.video_id);
    if (!video) return;
    auto& [first, last] =
        covered.try_emplace(video->segment.id, frame.frame_number, frame.frame_number)
            .first->second;
    first = std::min(first, frame.frame_number);
    last = std::max(last, frame.frame_number);
  }

  // Collects a sorted part's output. At its last slice, returns it all in the input's order.
  static std::optional<Batch> Restore(OutputSlice& slice, Part& part) {
    part.outputs.push_back(std::move(slice.outputs));
    for (const std::uint32_t row : slice.passed)
      part.output_places.push_back(part.original_rows[row]);
    if (slice.end < part.size) return std::nullopt;
    Rows order = RowRange(0, part.output_places.size());
    std::ranges::sort(order, {}, [&](std::uint32_t i) { return part.output_places[i]; });
    return Batch::Concatenate(part.outputs).Take(order);
  }

  OperatorPtr input_;
  const Feed feed_;
  QueryContext& context_;
  std::shared_ptr<EvaluateState> state_;
  std::shared_ptr<Runner> runner_;
  std::deque<Part> waiting_;
  std::deque<Part> running_;
  std::optional<Window> watermark_;
  absl::Status error_;
  absl::Status input_error_;
};

}  // namespace

OperatorPtr MakeEvaluate(const node::Evaluate& evaluate, OperatorPtr input, Feed feed,
                         QueryContext& context) {
  const node::Evaluate adapted = context.environment().Adapt(evaluate, context);
  if (!adapted.temporal_ops.empty())
    input = MakeTemporalOperator(adapted, std::move(input), context);
  return std::make_unique<Evaluate>(adapted, std::move(input), feed, context);
}

}  // namespace viva
