// A thread takes a morsel: a few rows of the oldest task that no one else is decoding for, and of
// the tasks after it if that fills a batch. It decodes their frames, lets go of the tasks, and then
// runs the functions on its own core. So where decoding is the cost, threads spread over GOPs;
// where a model is, they share a GOP, and one decodes while the others infer.
//
// With a cluster the morsels are the same, but a thread sends each call away and waits for it. A
// morsel that waits for a service leaves its core to another, which runs on a spare thread.

#include "exec/eval/runner.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <map>

#include "core/interrupt.h"
#include "core/monitor.h"
#include "core/mutex.h"
#include "core/status.h"
#include "core/stopwatch.h"
#include "core/thread_pool.h"

namespace viva {
namespace {

constexpr std::size_t kMostJobsFetchedFor = 32;

class PoolRunner final : public Runner, public std::enable_shared_from_this<PoolRunner> {
 public:
  // With `cores`, only so many morsels compute at once, and the pool has spare threads for waiting.
  PoolRunner(std::shared_ptr<EvaluateState> state, std::shared_ptr<CallGate> gate, ThreadPool& pool,
             std::optional<std::size_t> cores)
      : state_(std::move(state)), gate_(std::move(gate)), pool_(pool), cores_(cores) {
    // Capturing `this` is safe: only a morsel calls on_wait, and a morsel keeps the runner alive.
    state_->context.on_wait = [this](bool waits) {
      const MutexLock lock(mutex_);
      waiting_ = waits ? waiting_ + 1 : waiting_ - 1;
      Schedule();
    };
  }

  bool HasRoom() const override {
    const MutexLock lock(mutex_);
    if (IsFetchingTooLittle()) return jobs_.size() < kMostJobsFetchedFor;
    // One cold job keeps all threads busy for long; a second covers the gap between jobs.
    const auto cold = std::ranges::count_if(jobs_, [this](const auto& job) {
      return state_->morsels->IsBacklog(job->claims.size(), job->unclaimed);
    });
    // Warm jobs are so brief that a few run out before the query's thread has woken to add more.
    const std::size_t most = std::clamp(warm_jobs_in_a_row_, 2 * Threads(), 8 * Threads());
    return (cold < 2 || (cores_ && HasFreeThread())) && jobs_.size() < most;
  }

  void Submit(Batch input) override {
    const MutexLock lock(mutex_);
    jobs_.push_back(std::make_shared<Progress>(state_, std::move(input)));
    Schedule();
  }

  std::optional<OutputSlice> Take() override {
    MutexLock lock(mutex_);
    Progress& job = *jobs_.front();
    awaited_ = true;
    Schedule();
    if (!changed_.wait_for(lock, Monitor::kInterval, [&] { return job.HasNextSlice(); }))
      return std::nullopt;
    awaited_ = false;
    OutputSlice slice = std::move(job.slices.extract(job.slices.begin()).mapped());
    job.rows_taken = slice.end;
    if (slice.end == job.job.input().size) jobs_.pop_front();
    return slice;
  }

  bool Cancel() override {
    MutexLock lock(mutex_);
    state_->context.cancelled = true;
    const auto is_idle = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return running_ == 0; };
    return changed_.wait_for(lock, Monitor::kInterval, is_idle);
  }

 private:
  struct Progress {
    Progress(std::shared_ptr<EvaluateState> state, Batch input)
        : job(std::move(state), std::move(input)) {}

    bool HasNextSlice() const { return slices.contains(rows_taken); }

    struct Claim {
      std::size_t next = 0;  // The first of the task's pending rows that no morsel has.
      bool decoding = false;
    };

    Job job;
    bool started = false;
    std::vector<Claim> claims;  // By task, once the job is settled.
    std::size_t first_open_task = 0;
    std::size_t unclaimed = 0;                  // Pending rows that no morsel has.
    std::map<std::size_t, OutputSlice> slices;  // By their first row.
    std::size_t rows_taken = 0;
  };

  // Pending rows from `begin` up to `end`, which belong to the tasks from `first_task` on.
  struct Morsel {
    std::size_t begin = 0;
    std::size_t end = 0;
    std::size_t first_task = 0;
    std::size_t end_task = 0;
  };

  bool IsFetchingTooLittle() const {
    return state_->prefetcher && state_->prefetcher->WantsRequests() &&
           !state_->node.may_stop_early;
  }

  std::size_t Threads() const {
    return cores_ ? *cores_ + state_->traits.service_concurrency : pool_.size();
  }
  bool HasFreeThread() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return running_ < Threads() && (!cores_ || running_ - waiting_ < *cores_);
  }

  // Hands out work while a thread is free for it.
  void Schedule() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // Settling a job starts its fetches, which then overlap the wait for earlier ones.
    for (const std::shared_ptr<Progress>& job : jobs_) {
      if (!HasFreeThread() || state_->context.cancelled || !IsFetchingTooLittle()) break;
      if (!std::exchange(job->started, true)) Launch([this, job] { Settle(*job); });
    }
    for (const std::shared_ptr<Progress>& job : jobs_) {
      while (HasFreeThread() && !state_->context.cancelled) {
        if (!std::exchange(job->started, true)) {
          Launch([this, job] { Settle(*job); });
        } else if (const std::optional<Morsel> morsel = ClaimMorsel(*job)) {
          Launch([this, job, morsel] { Run(*job, *morsel); });
        } else {
          break;
        }
      }
    }
  }

  void Launch(std::function<void()> work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ++running_;
    pool_.Submit([this, self = shared_from_this(), work = std::move(work)] {
      const InterruptScope scope(
          [&] { return state_->context.cancelled ? Stopped() : absl::OkStatus(); });
      work();
      // The query may have returned already, so no later commit would store these results.
      if (state_->context.cancelled) state_->store.results.Commit().IgnoreError();
      const MutexLock lock(mutex_);
      --running_;
      Schedule();
      changed_.notify_all();
    });
  }

  // How far into the job's pending rows a morsel may begin. Under a LIMIT, that is only just past
  // what is being waited for: a batch for each thread, or a quarter of the work so far.
  std::size_t Reach(const Progress& job) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Rows& pending = job.job.pending();
    if (!state_->node.may_stop_early) return pending.size();
    if (!awaited_ || &job != jobs_.front().get() || job.HasNextSlice()) return 0;
    const std::size_t taken = std::ranges::lower_bound(pending, job.rows_taken) - pending.begin();
    return taken + std::max(Threads() * state_->traits.batch_size, rows_computed_ / 4);
  }

  MorselPolicy::Load CurrentLoad() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    MorselPolicy::Load load{
        .threads = Threads(),
        .idle_threads = Threads() - running_,
        .rows_computed = rows_computed_,
        .seconds_per_row = seconds_per_row_,
        .has_services = cores_.has_value(),
        .may_stop_early = state_->node.may_stop_early || state_->context.budget};
    for (const auto& job : jobs_) load.unclaimed_rows += job->unclaimed;
    return load;
  }

  // A recording is read on the machine that made it, so a morsel has the rows of one host.
  static std::string_view HostOf(const Task& task) {
    return task.video && task.video->recording ? task.video->recording->host : std::string_view();
  }

  std::optional<Morsel> ClaimMorsel(Progress& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (job.claims.empty()) return std::nullopt;
    gate_->reached = true;
    if (!gate_->open) return std::nullopt;
    const std::vector<Task>& tasks = job.job.tasks();
    const auto exhausted = [&](std::size_t task) {
      return job.claims[task].next == tasks[task].end;
    };
    while (job.first_open_task < tasks.size() && exhausted(job.first_open_task))
      ++job.first_open_task;
    std::size_t task = job.first_open_task;
    while (task < tasks.size() && (exhausted(task) || job.claims[task].decoding)) ++task;
    if (task == tasks.size() || job.claims[task].next >= Reach(job)) return std::nullopt;

    Morsel morsel{job.claims[task].next, job.claims[task].next, task, task};
    const MorselPolicy::Load load = CurrentLoad();
    std::size_t room = load.unclaimed_rows;
    do {
      Progress::Claim& claim = job.claims[morsel.end_task];
      const Task& next = tasks[morsel.end_task++];
      room = std::min(room, state_->morsels->RowsFor(next.video, load));
      std::size_t end = std::clamp(morsel.begin + room, morsel.end + 1, next.end);
      if (state_->morsels->keeps_gops_whole() && next.video && end < next.end) {
        if (next.end - end <= room / 2) {
          end = next.end;
        } else if (morsel.end > morsel.begin) {
          --morsel.end_task;
          break;
        }
      }
      morsel.end = claim.next = job.job.EndOfFrame(next, end);
      claim.decoding = true;
    } while (morsel.end - morsel.begin < room && morsel.end_task < tasks.size() &&
             job.claims[morsel.end_task].next == morsel.end && !tasks[morsel.end_task].block &&
             HostOf(tasks[morsel.end_task]) == HostOf(tasks[task]));
    job.unclaimed -= morsel.end - morsel.begin;
    return morsel;
  }

  void Settle(Progress& job) {
    absl::StatusOr<OutputSlice> slice = Catching(kFunctionError, [&] { return job.job.Settle(); });
    const MutexLock lock(mutex_);
    if (!slice.ok()) slice = OutputSlice{.end = job.job.input().size, .error = slice.status()};
    if (slice->error.ok()) {
      for (const Task& task : job.job.tasks()) job.claims.push_back({task.begin});
      job.unclaimed = job.job.pending().size();
    }
    warm_jobs_in_a_row_ = job.claims.empty() ? warm_jobs_in_a_row_ + 1 : 0;
    if (slice->end > 0) job.slices[0] = *std::move(slice);
  }

  void Run(Progress& job, const Morsel& morsel) {
    const Stopwatch watch;
    absl::StatusOr<OutputSlice> slice =
        Catching(kFunctionError, [&]() -> absl::StatusOr<OutputSlice> {
          Frames frames;
          for (std::size_t i = morsel.first_task; i < morsel.end_task; ++i) {
            Task& task = job.job.tasks()[i];
            job.job.Decode(task, std::max(morsel.begin, task.begin), std::min(morsel.end, task.end),
                           frames);
          }
          {
            const MutexLock lock(mutex_);
            for (std::size_t i = morsel.first_task; i < morsel.end_task; ++i)
              job.claims[i].decoding = false;
            Schedule();
          }
          return job.job.Compute(morsel.begin, morsel.end, frames);
        });
    const std::size_t first_row = job.job.pending()[morsel.begin];
    const MutexLock lock(mutex_);
    if (!slice.ok()) slice = OutputSlice{.end = job.job.input().size, .error = slice.status()};
    job.slices[first_row] = *std::move(slice);
    rows_computed_ += morsel.end - morsel.begin;
    seconds_per_row_ = watch.seconds() / static_cast<double>(morsel.end - morsel.begin);
  }

  const std::shared_ptr<EvaluateState> state_;
  const std::shared_ptr<CallGate> gate_;
  ThreadPool& pool_;
  const std::optional<std::size_t> cores_;

  mutable Mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Progress>> jobs_ ABSL_GUARDED_BY(mutex_);
  std::size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t waiting_ ABSL_GUARDED_BY(mutex_) = 0;  // Running morsels that wait for a service.
  bool awaited_ ABSL_GUARDED_BY(mutex_) = false;
  std::size_t warm_jobs_in_a_row_ ABSL_GUARDED_BY(mutex_) = 0;
  std::size_t rows_computed_ ABSL_GUARDED_BY(mutex_) = 0;
  double seconds_per_row_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

std::shared_ptr<Runner> MakeRunner(const std::shared_ptr<EvaluateState>& state,
                                   const QueryContext& context) {
  ThreadPool& pool = state->morsels->pool();
  ThreadPool* service_pool = context.environment().service_pool();
  if (state->traits.service_concurrency == 0 || !service_pool)
    return std::make_shared<PoolRunner>(state, context.gate(), pool, std::nullopt);
  service_pool->GrowTo(pool.size() + state->traits.service_concurrency);
  return std::make_shared<PoolRunner>(state, context.gate(), *service_pool, pool.size());
}

}  // namespace viva
