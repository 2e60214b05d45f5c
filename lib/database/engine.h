#pragma once

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/interrupt.h"
#include "core/status.h"
#include "core/thread_pool.h"
#include "database/function_catalog.h"
#include "exec/courier.h"
#include "exec/monitor.h"
#include "exec/operator.h"
#include "exec/table_index.h"
#include "plan/binder.h"
#include "store/store.h"
#include "viva/options.h"

namespace viva {

// What SET changes. It holds for one Database, and is not stored.
struct ConnectionSettings {
  std::atomic<absl::TimeZone> zone = absl::UTCTimeZone();
  std::atomic<double> hourly_price = -1;  // Negative until it is set.
};

class Audience;
class Engine;
class Streams;

// What a statement runs with.
struct Session {
  void Log(LogLevel level, std::string_view message) const;
  // It must not outlive `catalog`. To run, it needs something to embed examples.
  Vocabulary VocabularyFor(const Catalog& catalog, FunctionCatalog::Use use,
                           const FunctionCatalog::Scanned& scanned = {},
                           const ExampleEmbedder& examples = {}) const;
  QueryContext ContextFor(std::shared_ptr<const Catalog> catalog) {
    return ContextFor(std::move(catalog), *store);
  }
  QueryContext ContextFor(std::shared_ptr<const Catalog> catalog, Store& other);
  absl::Status CheckWritable() const;
  // In dollars, of this machine and any cluster.
  double HourlyPrice() const;

  const DatabaseOptions& options;
  const Gpus& gpus;
  const std::shared_ptr<Store>& store;
  FunctionCatalog& functions;
  TableIndexes& indexes;
  ThreadPool& pool;
  ThreadPool& waiting_pool;
  Monitor monitor;
  ConnectionSettings& settings;
  std::weak_ptr<Engine> engine;
  absl::TimeZone zone = settings.zone;  // As the statement found it.
  Archive archive{};
  std::shared_ptr<Courier> courier{};  // Null without a cluster.
  bool fetches_on = false;             // What it has started fetching is not stopped at its end.
  bool is_micro_batch = false;         // It runs a subscription's query on new rows.
};

// The open database behind a Database and its Relations. It outlives Close, and then refuses work.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  static absl::StatusOr<std::shared_ptr<Engine>> Open(const std::filesystem::path& path,
                                                      DatabaseOptions options);

  Engine(std::shared_ptr<Store> store, DatabaseOptions options, Gpus gpus);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Absolute, or empty for a temporary database.
  const std::filesystem::path& path() const { return path_; }
  Streams& streams() const { return *streams_; }
  Audience& audience() const { return *audience_; }

  // Runs `statement(Session&)`, which returns a Status or a StatusOr, and keeps the parts open for
  // it.
  auto Run(const RunOptions& options, const auto& statement)
      -> decltype(statement(std::declval<Session&>())) {
    ASSIGN_OR_RETURN(const std::shared_ptr<Parts> parts, Enter());
    Session session{
        parts->options, parts->gpus,     parts->store,        parts->functions,
        parts->indexes, parts->pool,     parts->waiting_pool, {options, closing_.get_token()},
        settings_,      weak_from_this()};
    const Sqlite::Interruptible waits([&] { return session.monitor.Poll(); });
    const absl::Cleanup end = [&] { End(session, *parts); };
    return Catching(kQueryError, [&] {
      const InterruptScope interruptible([&] { return session.monitor.Poll(); });
      Begin(session, *parts);
      return statement(session);
    });
  }

  void Close();

  // In a forked child, the threads are gone, and any lock that they held is held for ever.
  bool is_inherited() const { return getpid() != process_; }
  // Whether this thread is running a function or a callback for a statement, so that waiting for
  // statements to end would be waiting for itself.
  static bool IsCalledBack();

 private:
  // What has threads comes last, so that their work ends before anything that it uses does.
  struct Parts {
    Parts(std::shared_ptr<Store> opened, DatabaseOptions given, Gpus chosen);

    DatabaseOptions options;
    Gpus gpus;
    std::shared_ptr<Store> store;
    std::shared_ptr<FileManager> files;
    FunctionCatalog functions;
    TableIndexes indexes;
    std::shared_ptr<Files> fetching;  // For a statement that has ended. The mutex guards it.
    std::unique_ptr<Workforce> workforce;
    ThreadPool pool;  // All statements share it, so together they use no more cores than one.
    ThreadPool waiting_pool{1};  // It grows to what services take.
  };

  // Close waits until the pointer is let go.
  absl::StatusOr<std::shared_ptr<Parts>> Enter();
  static void Begin(Session& session, Parts& parts);
  void End(Session& session, Parts& parts);
  void CloseParts(std::unique_lock<std::mutex>& lock);

  const pid_t process_ = getpid();
  std::filesystem::path path_;
  ConnectionSettings settings_;
  std::stop_source closing_;
  std::mutex mutex_;
  std::condition_variable left_;
  int statements_ = 0;
  bool closes_when_idle_ = false;
  std::unique_ptr<Parts> parts_;
  std::unique_ptr<Audience> audience_;
  std::unique_ptr<Streams> streams_;  // Last, since its threads run statements.
};

}  // namespace viva
