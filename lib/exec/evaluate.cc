#include <algorithm>
#include <deque>

#include "core/status.h"
#include "core/values.h"
#include "exec/operator.h"
#include "exec/runner.h"

namespace viva {
namespace {

// After a stop, how long a call that is under way is waited for. It then finishes by itself.
constexpr double kGraceSeconds = 0.4;

// For each segment in a batch, its first and last frame there.
using Footprint = absl::flat_hash_map<std::int64_t, std::pair<std::int64_t, std::int64_t>>;

bool Overlap(const Footprint& a, const Footprint& b) {
  return std::ranges::any_of(a, [&](const auto& entry) {
    const auto other = b.find(entry.first);
    return other != b.end() && entry.second.first <= other->second.second &&
           other->second.first <= entry.second.second;
  });
}

// Feeds its input to a Runner, in a form that computes nothing twice, and passes on what comes
// back.
class Evaluate final : public Operator {
 public:
  Evaluate(const step::Evaluate& step, OperatorPtr input, Feed feed, QueryContext& context)
      : input_(std::move(input)),
        feed_(feed),
        context_(context),
        evaluation_(std::make_shared<Evaluation>(step, feed, context)),
        runner_(MakeRunner(evaluation_, context)) {}

  Evaluate(const Evaluate&) = delete;
  Evaluate& operator=(const Evaluate&) = delete;

  ~Evaluate() override {
    std::optional<Stopwatch> since_stop;
    while (!runner_->Cancel() && !(since_stop && since_stop->seconds() > kGraceSeconds)) {
      // A scratch cache goes with its statement, so no call may outlast that.
      if (!since_stop && !context_.monitor.Poll().ok() && context_.store.results.is_kept())
        since_stop.emplace();
    }
    if (!evaluation_->is_rehearsal) evaluation_->tactics.Keep();
  }

  NextBatch Next() override {
    RETURN_IF_ERROR(error_);
    while (true) {
      RETURN_IF_ERROR(context_.Poll());
      Submit();
      if (running_.empty() && input_) return Batch();
      if (running_.empty()) return input_error_.ok() ? NextBatch(std::nullopt) : input_error_;
      std::optional<Piece> piece = runner_->Take();
      if (!piece) continue;
      if (feed_ == Feed::kScan)
        context_.monitor.progress.done += static_cast<std::int64_t>(piece->end - piece->begin);
      horizon_ = piece->horizon;
      error_ = piece->error;
      Part& part = running_.front();
      if (!error_.ok() && (piece->outputs.size == 0 || !part.original_rows.empty())) return error_;
      std::optional<Batch> outputs =
          part.original_rows.empty() ? std::move(piece->outputs) : Restore(*piece, part);
      if (piece->end == part.size) running_.pop_front();
      if (outputs) return outputs;
    }
  }

  std::optional<Window> horizon()
      const override {  // With none of its rows under way, the input has seen further.
    return input_ && running_.empty() && waiting_.empty() && input_->horizon() ? input_->horizon()
                                                                               : horizon_;
  }

 private:
  // Some of the input, on its way through the runner.
  struct Part {
    Batch rows;
    std::size_t size = 0;
    Footprint footprint;
    // If it was sorted by frame: where each row was, and the output so far with where that goes.
    Rows original_rows;
    std::vector<Batch> outputs;
    Rows output_places;
  };

  void Submit() {
    // Reading ahead could make an earlier step run models whose results are never wanted.
    const bool reads_ahead = !evaluation_->step.may_stop_early ||
                             (feed_ == Feed::kScan && evaluation_->step.probes.empty());
    while (running_.empty() || (reads_ahead && runner_->HasRoom())) {
      if (waiting_.empty()) {
        if (!Pull()) return;
        continue;
      }
      // Copies of a video share results, so the second waits for the first's.
      const auto overlaps = [&](const Part& part) {
        return Overlap(waiting_.front().footprint, part.footprint);
      };
      if (std::ranges::any_of(running_, overlaps)) return;
      runner_->Submit(std::move(waiting_.front().rows));
      running_.push_back(std::move(waiting_.front()));
      waiting_.pop_front();
    }
  }

  // Whether the input gave any rows.
  bool Pull() {
    // An earlier step that runs functions gives a few rows at a time, which would cut up GOPs.
    const bool gathers =
        feed_ == Feed::kStep && evaluation_->calls_with_pixels && !evaluation_->step.may_stop_early;
    std::vector<Batch> batches;
    for (std::size_t rows = 0; input_;) {
      // Its error comes after the rows before it, which may be all that a LIMIT asks for.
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
    const step::Evaluate& step = evaluation_->step;
    if (!step.frame_slot) return waiting_.push_back({batch, batch.size});
    const std::vector<std::int64_t>& handles = batch.columns[*step.frame_slot].data().ints;
    const bool sorted = feed_ == Feed::kScan || std::ranges::is_sorted(handles);
    if (evaluation_->calls_with_pixels && !step.may_stop_early && !sorted) {
      Rows order = RowRange(0, batch.size);
      std::ranges::stable_sort(order, {}, [&](std::uint32_t row) { return handles[row]; });
      Part part{batch.Take(order), batch.size, {}, order};
      for (const std::int64_t handle : handles) Cover(FromHandle(handle), part.footprint);
      return waiting_.push_back(std::move(part));
    }
    Footprint footprint;
    std::size_t begin = 0;
    for (std::size_t row = 0, end = 1; row < batch.size; row = end++) {
      const FrameRef first = FromHandle(handles[row]);
      if (sorted)
        end =
            std::ranges::lower_bound(handles, ToHandle({first.video_id + 1, 0})) - handles.begin();
      while (end < batch.size && handles[end] >= handles[end - 1] &&
             FromHandle(handles[end]).video_id == first.video_id)
        ++end;
      Footprint run;
      Cover(first, run);
      Cover(FromHandle(handles[end - 1]), run);
      if (Overlap(run, footprint)) {
        waiting_.push_back({batch.Slice(begin, row), row - begin, std::exchange(footprint, {})});
        begin = row;
      }
      Cover(first, footprint);
      Cover(FromHandle(handles[end - 1]), footprint);
    }
    waiting_.push_back({batch.Slice(begin, batch.size), batch.size - begin, std::move(footprint)});
  }

  void Cover(const FrameRef& frame, Footprint& footprint) const {
    const Video* video = context_.catalog->FindVideo(frame.video_id);
    if (!video) return;
    auto& [first, last] =
        footprint.try_emplace(video->segment.id, frame.frame_number, frame.frame_number)
            .first->second;
    first = std::min(first, frame.frame_number);
    last = std::max(last, frame.frame_number);
  }

  // Collects a sorted part's output, and with its last piece gives all of it in the input's order.
  static std::optional<Batch> Restore(Piece& piece, Part& part) {
    part.outputs.push_back(std::move(piece.outputs));
    for (const std::uint32_t row : piece.passed)
      part.output_places.push_back(part.original_rows[row]);
    if (piece.end < part.size) return std::nullopt;
    Rows order = RowRange(0, part.output_places.size());
    std::ranges::sort(order, {}, [&](std::uint32_t i) { return part.output_places[i]; });
    return Batch::Concatenate(part.outputs).Take(order);
  }

  OperatorPtr input_;
  const Feed feed_;
  QueryContext& context_;
  std::shared_ptr<Evaluation> evaluation_;
  std::shared_ptr<Runner> runner_;
  std::deque<Part> waiting_;
  std::deque<Part> running_;
  std::optional<Window> horizon_;
  absl::Status error_;
  absl::Status input_error_;
};

}  // namespace

OperatorPtr MakeEvaluate(const step::Evaluate& evaluate, OperatorPtr input, Feed feed,
                         QueryContext& context) {
  if (!evaluate.probes.empty()) input = MakeProber(evaluate, std::move(input), context);
  return std::make_unique<Evaluate>(evaluate, std::move(input), feed, context);
}

}  // namespace viva
