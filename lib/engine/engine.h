#pragma once

#include <unistd.h>

#include <condition_variable>
#include <map>
#include <memory>
#include <stop_token>
#include <typeindex>

#include "core/mutex.h"
#include "engine/reindex.h"
#include "engine/result_data.h"
#include "engine/session.h"

namespace viva {

// The open database behind a Database and its Relations. It admits statements, and closes once they
// have ended. It outlives Close, and then refuses work. Thread-safe.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  // State that a higher layer keeps for as long as the engine lives, such as its streams.
  class Extension {
   public:
    virtual ~Extension() = default;
    // Close calls this first, while statements can still run.
    virtual void Stop() {}
  };

  // If the database is writable, `recover` first finishes what a crash has interrupted.
  static absl::StatusOr<std::shared_ptr<Engine>> Open(const std::filesystem::path& path,
                                                      DatabaseOptions options,
                                                      void (*recover)(Store&));

  explicit Engine(std::unique_ptr<OpenDatabase> database) : database_(std::move(database)) {}

  // Runs `statement(Session&, args...)`, which returns a Status or a StatusOr.
  auto Run(const RunOptions& options, const auto& statement, const auto&... args)
      -> decltype(statement(std::declval<Session&>(), args...)) {
    ASSIGN_OR_RETURN(const std::shared_ptr<OpenDatabase> database, Enter());
    return Catching(kQueryError, [&] {
      Session session(*database, weak_from_this(), options, closing_.get_token());
      auto done = statement(session, args...);
      if (!done.ok() && ReindexMisreadVideos(session)) done = statement(session, args...);
      if constexpr (std::same_as<decltype(done), absl::StatusOr<Result>>) {
        if (done.ok()) internal::ResultData::Attach(session, *done);
      }
      return done;
    });
  }

  // The engine's one `T`, which is made on first use.
  template <typename T>
  T& extension() {
    const MutexLock lock(mutex_);
    std::unique_ptr<Extension>& made = extensions_[typeid(T)];
    if (!made) {
      made = std::make_unique<T>();
      if (extensions_stopped_) made->Stop();
    }
    return static_cast<T&>(*made);
  }

  void Close();
  // Whether this is a forked child. Its threads are gone, and any lock that they held stays held.
  bool is_inherited() const { return getpid() != process_; }
  // Whether this thread is running a function or a callback for a statement, so that waiting for
  // statements to end would be waiting for itself.
  static bool IsCalledBack();

 private:
  // Admits a statement. Close waits until the returned pointer is released.
  absl::StatusOr<std::shared_ptr<OpenDatabase>> Enter();
  // In a forked child: forgets what owns threads, which could never be joined.
  void Abandon() ABSL_NO_THREAD_SAFETY_ANALYSIS;

  const pid_t process_ = getpid();
  std::stop_source closing_;
  Mutex mutex_;
  std::condition_variable statement_ended_;
  int statements_ ABSL_GUARDED_BY(mutex_) = 0;
  bool extensions_stopped_ ABSL_GUARDED_BY(mutex_) = false;
  bool closes_when_idle_ ABSL_GUARDED_BY(mutex_) = false;
  std::unique_ptr<OpenDatabase> database_ ABSL_GUARDED_BY(mutex_);
  // Declared last, so that their threads, which run statements, end first.
  std::map<std::type_index, std::unique_ptr<Extension>> extensions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
