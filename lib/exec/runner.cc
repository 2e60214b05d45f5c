// A worker takes a step: a few rows of the oldest task that no one else is decoding for, and of the
// tasks after it if that fills a batch. It decodes their frames, lets go of the tasks, and then
// runs the functions on its own core. So where decoding is the cost, workers spread over GOPs;
// where a model is, they share a GOP, and one decodes while the others infer.
//
// With a cluster the steps are the same, but a thread sends each call away and waits for it. A step
// that waits for a service leaves its core to another, on a thread that is there for that.

#include "exec/runner.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "core/interrupt.h"
#include "core/status.h"
#include "core/stopwatch.h"
#include "core/thread_pool.h"
#include "exec/monitor.h"
#include "exec/shift.h"

namespace viva {
namespace {

// Long enough to fill the batches of predicates that few rows reach; short enough to share evenly.
constexpr double kStepSeconds = 0.2;
constexpr std::size_t kMostRowsAStep = 256;
constexpr std::size_t kUsualPixelsAStep = 32 << 20;
constexpr std::size_t kMostPixelsAStep = 256 << 20;
// A trip to a worker takes some milliseconds, and a step that is lost with it is done again.
constexpr double kShortestTrip = 0.1;
constexpr double kLongestTrip = 2;
constexpr std::size_t kMostRowsATrip = 2048;
constexpr std::size_t kMostJobsFetchedFor = 32;

class PoolRunner final : public Runner, public std::enable_shared_from_this<PoolRunner> {
 public:
  // With `cores`, the pool has further threads for steps that wait.
  PoolRunner(std::shared_ptr<Evaluation> evaluation, ThreadPool& pool,
             std::optional<std::size_t> cores)
      : evaluation_(std::move(evaluation)), pool_(pool), cores_(cores) {
    // Only a step calls it, and a step keeps the runner alive.
    evaluation_->on_wait = [this](bool waits) {
      const std::scoped_lock lock(mutex_);
      waits ? ++waiting_ : --waiting_;
      Schedule();
    };
  }

  bool HasRoom() const override {
    const std::scoped_lock lock(mutex_);
    if (IsFetchingTooLittle()) return jobs_.size() < kMostJobsFetchedFor;
    // One cold job keeps all workers busy for long; a second covers the gap between them.
    const auto cold = std::ranges::count_if(jobs_, [this](const auto& job) {
      return evaluation_->courier ? job->unclaimed > 0 : !job->claims.empty();
    });
    // Warm jobs are so brief that a few run out before the query's thread has woken to add more.
    const std::size_t most = std::clamp(warm_jobs_in_a_row_, 2 * Threads(), 8 * Threads());
    return (cold < 2 || (cores_ && HasFreeThread())) && jobs_.size() < most;
  }

  void Submit(Batch input) override {
    const std::scoped_lock lock(mutex_);
    jobs_.push_back(std::make_shared<Progress>(evaluation_, std::move(input)));
    Schedule();
  }

  std::optional<Piece> Take() override {
    std::unique_lock lock(mutex_);
    Progress& job = *jobs_.front();
    awaited_ = true;
    Schedule();
    if (!changed_.wait_for(lock, Monitor::kInterval, [&] { return job.HasNextPiece(); }))
      return std::nullopt;
    awaited_ = false;
    Piece piece = std::move(job.pieces.extract(job.pieces.begin()).mapped());
    job.rows_taken = piece.end;
    if (piece.end == job.job.input().size) jobs_.pop_front();
    return piece;
  }

  bool Cancel() override {
    std::unique_lock lock(mutex_);
    evaluation_->cancelled = true;
    return changed_.wait_for(lock, Monitor::kInterval, [&] { return running_ == 0; });
  }

 private:
  struct Progress {
    Progress(std::shared_ptr<Evaluation> evaluation, Batch input)
        : job(std::move(evaluation), std::move(input)) {}

    bool HasNextPiece() const { return pieces.contains(rows_taken); }

    struct Claim {
      std::size_t next = 0;  // The first of the task's pending rows that no step has.
      bool decoding = false;
    };

    Job job;
    bool started = false;
    std::vector<Claim> claims;  // By task, once the job is settled.
    std::size_t first_open_task = 0;
    std::size_t unclaimed = 0;            // Of its pending rows.
    std::map<std::size_t, Piece> pieces;  // By their first row.
    std::size_t rows_taken = 0;
  };

  // Pending rows from `begin` up to `end`, which belong to the tasks from `first_task` on.
  struct Step {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t first_task = 0;
    std::size_t end_task = 0;
  };

  // All from here to ClaimStep require the mutex.
  bool IsFetchingTooLittle() const {
    const std::optional<Lookahead>& lookahead = evaluation_->lookahead;
    return lookahead && lookahead->IsHungry() && !evaluation_->step.may_stop_early;
  }

  std::size_t Threads() const {
    return cores_ ? *cores_ + evaluation_->most_waiting : pool_.size();
  }
  bool HasFreeThread() const {
    return running_ < Threads() && (!cores_ || running_ - waiting_ < *cores_);
  }

  // Hands out work while a thread is free for it.
  void Schedule() {
    // Settling a job starts its fetches, which then overlap the wait for earlier ones.
    for (const std::shared_ptr<Progress>& job : jobs_) {
      if (!HasFreeThread() || evaluation_->cancelled || !IsFetchingTooLittle()) break;
      if (!std::exchange(job->started, true)) Launch([this, job] { Settle(*job); });
    }
    for (const std::shared_ptr<Progress>& job : jobs_) {
      while (HasFreeThread() && !evaluation_->cancelled) {
        if (!std::exchange(job->started, true)) {
          Launch([this, job] { Settle(*job); });
        } else if (const std::optional<Step> step = ClaimStep(*job)) {
          Launch([this, job, step] { Run(*job, *step); });
        } else {
          break;
        }
      }
    }
  }

  void Launch(std::function<void()> work) {
    ++running_;
    pool_.Submit([self = shared_from_this(), work = std::move(work)] {
      const InterruptScope scope(
          [&] { return self->evaluation_->cancelled ? Stopped() : absl::OkStatus(); });
      work();
      // The query may have returned already, and with it gone its last commit.
      if (self->evaluation_->cancelled) self->evaluation_->store.results.Commit().IgnoreError();
      const std::scoped_lock lock(self->mutex_);
      --self->running_;
      self->Schedule();
      self->changed_.notify_all();
    });
  }

  // How far into the job's pending rows a step may begin. Under a LIMIT, that is only just past
  // what is being waited for: a step a thread, or a quarter of the work so far.
  std::size_t Reach(const Progress& job) const {
    const Rows& pending = job.job.pending();
    if (!evaluation_->step.may_stop_early) return pending.size();
    if (!awaited_ || &job != jobs_.front().get() || job.HasNextPiece()) return 0;
    const std::size_t taken = std::ranges::lower_bound(pending, job.rows_taken) - pending.begin();
    return taken + std::max(Threads() * evaluation_->batch_size, rows_computed_ / 4);
  }

  std::size_t Unclaimed() const {
    std::size_t rows = 0;
    for (const auto& job : jobs_) rows += job->unclaimed;
    return rows;
  }

  // A round of a search may have too few rows to give each core a batch. Smaller batches then beat
  // idle cores, unless their calls would take turns anyway.
  std::size_t ShareOfACore() const {
    const bool takes_turns = std::ranges::any_of(evaluation_->calls(), [](const TermPtr& call) {
      const Signature& signature = call->function->signature();
      return signature.batch_size > 1 && (!signature.thread_safe || signature.on_gpu);
    });
    const std::size_t idle =
        takes_turns || cores_ || evaluation_->courier ? 1 : Threads() - running_;
    return (Unclaimed() + idle - 1) / idle;
  }

  // Trips get shorter towards the end, so that all workers finish together.
  std::size_t RowsATrip(const Task& task) const {
    const auto unclaimed = static_cast<double>(Unclaimed());
    double a_row =
        evaluation_->seconds_sent() / static_cast<double>(std::max(rows_computed_, std::size_t{1}));
    for (const TermPtr& call : rows_computed_ == 0 ? evaluation_->calls() : Terms())
      a_row += call->function->cost();
    const double seconds = std::clamp(unclaimed * a_row / static_cast<double>(pool_.size()),
                                      kShortestTrip, kLongestTrip);
    auto rows =
        static_cast<std::size_t>(a_row > 0 ? std::min<double>(kMostRowsATrip, seconds / a_row) : 1);
    if (evaluation_->step.may_stop_early || evaluation_->allowance)
      rows = std::min(rows, rows_computed_ / 4 / pool_.size());
    if (task.video && (evaluation_->sends_frames_twice || evaluation_->decodes_here))
      rows = std::min(rows, KeptFrames::kPixelsATask / PixelsOf(task));
    return std::max<std::size_t>(1, rows / evaluation_->batch_size) * evaluation_->batch_size;
  }

  static std::size_t PixelsOf(const Task& task) {
    return task.video ? std::size_t{1} * task.video->segment.width * task.video->segment.height : 1;
  }

  static std::string_view HostOf(const Task& task) {
    return task.video && task.video->recording ? task.video->recording->host : std::string_view();
  }

  // Whole batches, unless the task's frames are huge.
  std::size_t RowsAStep(const Task& task) const {
    if (evaluation_->courier) return RowsATrip(task);
    // Steps start small: the order of predicates is still being learnt, and a LIMIT may be near.
    std::size_t rows = std::min(kMostRowsAStep, rows_computed_ / 4 / Threads());
    if (cores_) rows = 0;  // One batch, since its calls wait in turn.
    if (static_cast<double>(rows) * seconds_per_row_ > kStepSeconds)
      rows = static_cast<std::size_t>(kStepSeconds / seconds_per_row_);
    const std::size_t pixels = PixelsOf(task);
    const std::size_t batch = evaluation_->batch_size;
    const std::size_t batches =
        std::max<std::size_t>(1, std::min(rows, kUsualPixelsAStep / pixels) / batch);
    return std::clamp<std::size_t>(kMostPixelsAStep / pixels, 1, batches * batch);
  }

  std::optional<Step> ClaimStep(Progress& job) {
    if (job.claims.empty()) return std::nullopt;
    evaluation_->gate->reached = true;
    if (!evaluation_->gate->open) return std::nullopt;
    const std::vector<Task>& tasks = job.job.tasks();
    const auto exhausted = [&](std::size_t task) {
      return job.claims[task].next == tasks[task].end;
    };
    while (job.first_open_task < tasks.size() && exhausted(job.first_open_task))
      ++job.first_open_task;
    std::size_t task = job.first_open_task;
    while (task < tasks.size() && (exhausted(task) || job.claims[task].decoding)) ++task;
    if (task == tasks.size() || job.claims[task].next >= Reach(job)) return std::nullopt;

    Step step{job.claims[task].next, job.claims[task].next, task, task};
    std::size_t room = std::min(RowsAStep(tasks[task]), ShareOfACore());
    do {
      Progress::Claim& claim = job.claims[step.end_task];
      const Task& next = tasks[step.end_task++];
      room = std::min(room, RowsAStep(next));
      std::size_t end = std::clamp(step.begin + room, step.end + 1, next.end);
      // A worker decodes from the keyframe, so a trip ends with a GOP where it nearly does.
      if (evaluation_->courier && next.video && end < next.end) {
        if (next.end - end <= room / 2) {
          end = next.end;
        } else if (step.end > step.begin) {
          --step.end_task;
          break;
        }
      }
      step.end = claim.next = job.job.EndOfFrame(next, end);
      claim.decoding = true;
    } while (step.end - step.begin < room && step.end_task < tasks.size() &&
             job.claims[step.end_task].next == step.end && !tasks[step.end_task].block &&
             HostOf(tasks[step.end_task]) == HostOf(tasks[task]));
    job.unclaimed -= step.end - step.begin;
    return step;
  }

  void Settle(Progress& job) {
    absl::StatusOr<Piece> piece = Catching(kFunctionError, [&] { return job.job.Settle(); });
    const std::scoped_lock lock(mutex_);
    if (!piece.ok()) piece = Piece{.end = job.job.input().size, .error = piece.status()};
    if (piece->error.ok()) {
      for (const Task& task : job.job.tasks()) job.claims.push_back({task.begin});
      job.unclaimed = job.job.pending().size();
    }
    warm_jobs_in_a_row_ = job.claims.empty() ? warm_jobs_in_a_row_ + 1 : 0;
    if (piece->end > 0) job.pieces[0] = *std::move(piece);
  }

  void Run(Progress& job, const Step& step) {
    const Stopwatch watch;
    absl::StatusOr<Piece> piece = Catching(kFunctionError, [&]() -> absl::StatusOr<Piece> {
      Frames frames;
      for (std::size_t i = step.first_task; i < step.end_task; ++i) {
        Task& task = job.job.tasks()[i];
        job.job.Decode(task, std::max(step.begin, task.begin), std::min(step.end, task.end),
                       frames);
      }
      {
        const std::scoped_lock lock(mutex_);
        for (std::size_t i = step.first_task; i < step.end_task; ++i)
          job.claims[i].decoding = false;
        Schedule();
      }
      return job.job.Compute(step.begin, step.end, frames);
    });
    const std::size_t first_row = job.job.pending()[step.begin];
    const std::scoped_lock lock(mutex_);
    job.pieces[first_row] = piece.ok()
                                ? *std::move(piece)
                                : Piece{.end = job.job.input().size, .error = piece.status()};
    rows_computed_ += step.end - step.begin;
    seconds_per_row_ = watch.seconds() / static_cast<double>(step.end - step.begin);
  }

  const std::shared_ptr<Evaluation> evaluation_;
  ThreadPool& pool_;
  const std::optional<std::size_t> cores_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Progress>> jobs_;
  std::size_t running_ = 0;
  std::size_t waiting_ = 0;  // Of those, for a service.
  bool awaited_ = false;
  std::size_t warm_jobs_in_a_row_ = 0;
  std::size_t rows_computed_ = 0;
  double seconds_per_row_ = 0;
};

}  // namespace

std::shared_ptr<Runner> MakeRunner(const std::shared_ptr<Evaluation>& evaluation,
                                   const QueryContext& context) {
  ThreadPool& pool = evaluation->courier ? evaluation->courier->workforce().pool() : context.pool;
  if (evaluation->most_waiting == 0 || !context.waiting_pool)
    return std::make_shared<PoolRunner>(evaluation, pool, std::nullopt);
  context.waiting_pool->GrowTo(pool.size() + evaluation->most_waiting);
  return std::make_shared<PoolRunner>(evaluation, *context.waiting_pool, pool.size());
}

}  // namespace viva
