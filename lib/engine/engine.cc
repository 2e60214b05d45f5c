#include "engine/engine.h"

#include "engine/detector_upgrade.h"
#include "model/gpus.h"
#include "store/format.h"

namespace viva {
namespace {

constexpr int kMaxThreads = 1024;

thread_local int statements_of_thread = 0;

}  // namespace

absl::StatusOr<std::shared_ptr<Engine>> Engine::Open(const std::filesystem::path& path,
                                                     DatabaseOptions options,
                                                     void (*recover)(Store&)) {
  if (options.threads < 0 || options.threads > kMaxThreads)
    return QueryError("threads must lie between 1 and ", kMaxThreads, ", not ", options.threads);
  if (options.remote.cache_bytes < 0)
    return QueryError("the video cache holds 0 bytes or more, not ", options.remote.cache_bytes);
  if (options.intermediate_cache_bytes < 0) {
    return QueryError("the cache of intermediates holds 0 bytes or more, not ",
                      options.intermediate_cache_bytes);
  }
  if (const double seconds = options.remote.timeout_seconds; !(seconds > 0 && seconds <= 86400))
    return QueryError("a timeout lies above 0 seconds and within a day, unlike ", seconds);
  ASSIGN_OR_RETURN(Gpus gpus, ChooseGpus(options));
  if (absl::StrContains(path.native(), '\0'))
    return QueryError("a path cannot hold a NUL character");
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> file, OpenDatabaseFile(path, options.read_only));
  options.read_only = file->read_only();
  return Catching(kQueryError, [&]() -> absl::StatusOr<std::shared_ptr<Engine>> {
    auto store =
        std::make_shared<Store>(std::move(file), std::make_shared<SideFiles>(path),
                                ResultCache::Mode::kKept, options.intermediate_cache_bytes);
    if (!options.read_only) {
      recover(*store);
      // After a failure, queries infer the same defaults, and report a damaged catalog themselves.
      UpgradeDetectors(*store).IgnoreError();
    }
    return std::make_shared<Engine>(
        std::make_unique<OpenDatabase>(std::move(store), std::move(options), std::move(gpus)));
  });
}

absl::StatusOr<std::shared_ptr<OpenDatabase>> Engine::Enter() {
  if (is_inherited()) return StorageError("a forked process must open the database for itself");
  // The statement would wait for threads that may all be waiting for it.
  if (ThreadPool::OnWorker())
    return QueryError("a function that a query calls cannot use a database");
  const MutexLock lock(mutex_);
  if (closing_.stop_requested()) return StorageError("the database is closed");
  ++statements_;
  ++statements_of_thread;
  return std::shared_ptr<OpenDatabase>(database_.get(), [this](OpenDatabase*) {
    --statements_of_thread;
    MutexLock leaving(mutex_);
    const auto closed = --statements_ == 0 && closes_when_idle_ ? std::move(database_) : nullptr;
    statement_ended_.notify_all();
    leaving.unlock();  // Before `closed` is destroyed, which waits for threads.
  });
}

bool Engine::IsCalledBack() { return statements_of_thread > 0 || ThreadPool::OnWorker(); }

void Engine::Abandon() {
  std::ignore = database_.release();
  for (auto& [type, extension] : extensions_) std::ignore = extension.release();
}

void Engine::Close() {
  if (is_inherited()) return Abandon();
  MutexLock lock(mutex_);
  extensions_stopped_ = true;
  std::vector<Extension*> extensions;
  for (const auto& [type, extension] : extensions_) extensions.push_back(extension.get());
  lock.unlock();
  if (!IsCalledBack()) std::ranges::for_each(extensions, &Extension::Stop);
  lock.lock();
  closing_.request_stop();
  if (IsCalledBack() && statements_ > 0) {
    closes_when_idle_ = true;
    return;
  }
  if (ThreadPool::OnWorker()) return;  // A call that outlasts its query; the destructor closes.
  while (statements_ > 0) statement_ended_.wait(lock);
  const std::unique_ptr<OpenDatabase> closed = std::move(database_);
  lock.unlock();  // Before `closed` is destroyed, which waits for threads.
}

}  // namespace viva
