#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <map>
#include <queue>

#include "exec/runs.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

// A general PROXY is used if it costs at most this share of the filter.
constexpr double kDearestProxy = 0.25;

// 0 if any call was never measured.
double SecondsPerRow(const step::Evaluate& step, const Measurements& measurements) {
  double seconds = 0;
  for (const TermPtr& call : AllCallsIn(step)) {
    const std::optional<double> own = measurements.SecondsPerCall(*call->function);
    if (!own) return 0;
    seconds += *own;
  }
  return seconds;
}

// Higher is likelier, and NULL says nothing.
float Likelihood(const Column& scores, std::size_t row) {
  if (scores.type() == Type::Boolean())
    return scores.IsNull(row) ? 0.5F : static_cast<float>(scores.IsTrue(row));
  const Column::Data& data = scores.data();
  const double score =
      scores.type() == Type::Double() ? data.doubles[row] : static_cast<double>(data.ints[row]);
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(
      scores.IsNull(row) || std::isnan(score) ? -kLargest : std::clamp(score, -kLargest, kLargest));
}

// Tests rows in the order of a proxy, and gives those that pass, or the runs that they lie in.
class Search final : public Operator {
 public:
  Search(const step::Search& search, const step::Evaluate& evaluate, OperatorPtr scan,
         std::shared_ptr<FrameRows> table, QueryContext& context)
      : search_(search),
        test_step_(Standalone({.outputs = {IsTrue(evaluate.filter)}, .probes = evaluate.probes},
                              kFrameSlot)),
        scan_(std::move(scan)),
        table_(std::move(table)),
        context_(context),
        quiet_(context.Quiet()),
        may_pass_(Standalone(
                      {.outputs = {MayPass(evaluate.filter, FrameColumns(table_->table()).size())}},
                      kFrameSlot),
                  *table_, quiet_),
        proxy_(*search.proxy, *table_, context),
        test_(test_step_, *table_, context) {
    for (const TermPtr& call : AllCallsIn(test_step_))
      step_ = std::max<std::size_t>(step_, call->function->signature().batch_size);
    step_ *= context.pool.size();
  }

  NextBatch Next() override {
    if (found_.empty()) {
      if (!scan_ && candidates_.empty() && hits_.empty()) return std::nullopt;
      RETURN_IF_ERROR(!hits_.empty() ? GrowHit() : ShouldScore() ? Score() : Test());
    }
    if (found_.empty()) return Batch();
    Batch batch = FrameRows::BatchOf(std::move(found_.front()));
    found_.pop_front();
    return batch;
  }

  // Between runs it is in no video, which closes any window.
  std::optional<Window> horizon() const override {
    return found_.empty() ? std::optional(Window()) : std::nullopt;
  }

 private:
  struct Candidate {
    float likelihood;
    std::int64_t frame;

    // The greatest is tried first, and of equals the earliest, which are cheapest to decode.
    bool operator<(const Candidate& other) const {
      return likelihood != other.likelihood ? likelihood < other.likelihood : frame > other.frame;
    }
  };

  // Scoring more rows may turn up likelier ones, but should not cost more than testing has.
  bool ShouldScore() const {
    if (!scan_ || candidates_.empty()) return scan_ != nullptr;
    if (search_.proxy->outputs[0]->type == Type::Boolean()) return candidates_.top().likelihood < 1;
    const auto spent = [&](std::size_t rows, const step::Evaluate& step) {
      return static_cast<double>(rows) * SecondsPerRow(step, context_.measurements);
    };
    return search_.named || spent(scored_, *search_.proxy) <= spent(tested_, test_step_);
  }

  absl::Status Score() {
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, scan_->Next());
    if (!batch) scan_.reset();
    if (!batch || batch->size == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Column may_pass, may_pass_.Ask(*batch));
    const Batch open = batch->Take(RowsWhere(may_pass.Truths()));
    ASSIGN_OR_RETURN(const Column scores, proxy_.Ask(open));
    for (std::size_t row = 0; row < open.size; ++row)
      candidates_.push({Likelihood(scores, row), open.columns[kFrameSlot].data().ints[row]});
    scored_ += open.size;
    context_.monitor.progress.done += static_cast<std::int64_t>(batch->size - open.size);
    return absl::OkStatus();
  }

  absl::Status Test() {
    std::vector<std::int64_t> frames;
    const std::size_t count = std::clamp(tested_ / 4, step_, std::max(step_, kBatchRows));
    for (; frames.size() < count && !candidates_.empty(); candidates_.pop()) {
      if (!IsGiven(candidates_.top().frame)) frames.push_back(candidates_.top().frame);
      ++context_.monitor.progress.done;
    }
    std::ranges::sort(frames);
    tested_ += frames.size();
    ASSIGN_OR_RETURN(const Column passes, test_.Ask(frames));
    std::vector<std::int64_t> hits;
    for (const std::uint32_t place : RowsWhere(passes.Truths())) hits.push_back(frames[place]);
    if (search_.gap) {
      hits_.assign(hits.begin(), hits.end());
    } else if (!hits.empty()) {
      found_.push_back(std::move(hits));
    }
    return absl::OkStatus();
  }

  absl::Status GrowHit() {
    const std::int64_t hit = hits_.front();
    hits_.pop_front();
    if (IsGiven(hit)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*table_, hit));
    ASSIGN_OR_RETURN(const Run run,
                     GrowRun(clock, clock.RowOf(hit), search_.gap.value_or(0), step_, test_));
    given_[clock.FrameOf(run.end - 1)] = clock.FrameOf(run.begin);
    for (std::size_t begin = run.begin; begin < run.end; begin += kBatchRows)
      found_.push_back(clock.FramesOf(begin, std::min(run.end, begin + kBatchRows)));
    return absl::OkStatus();
  }

  bool IsGiven(std::int64_t frame) const {
    const auto run = given_.lower_bound(frame);
    return run != given_.end() && run->second <= frame;
  }

  const step::Search& search_;
  const step::Evaluate test_step_;
  OperatorPtr scan_;
  const std::shared_ptr<FrameRows> table_;
  QueryContext& context_;
  QueryContext quiet_;
  Asker may_pass_;
  Asker proxy_;
  Asker test_;
  std::size_t step_ = 1;  // The fewest rows that keep the workers busy.

  std::priority_queue<Candidate> candidates_;
  std::size_t scored_ = 0;
  std::size_t tested_ = 0;
  std::deque<std::int64_t> hits_;               // Not yet grown.
  std::map<std::int64_t, std::int64_t> given_;  // Each run's first frame, by its last.
  std::deque<std::vector<std::int64_t>> found_;
};

}  // namespace

bool IsWorthSearching(const step::Search& search, const step::Evaluate& evaluate,
                      const Measurements& measurements) {
  const double filter = SecondsPerRow({.filter = evaluate.filter}, measurements);
  return search.named || filter == 0 ||
         SecondsPerRow(*search.proxy, measurements) <= kDearestProxy * filter;
}

OperatorPtr MakeSearch(const step::Search& search, const step::Evaluate& evaluate, OperatorPtr scan,
                       std::shared_ptr<FrameRows> table, QueryContext& context) {
  return std::make_unique<Search>(search, evaluate, std::move(scan), std::move(table), context);
}

}  // namespace viva
