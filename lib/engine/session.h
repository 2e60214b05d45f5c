#pragma once

#include <atomic>
#include <memory>

#include "cluster/cluster_client.h"
#include "core/interrupt.h"
#include "engine/function_catalog.h"
#include "exec/query_context.h"
#include "exec/search/table_index.h"

namespace viva {

class Engine;

// What SET changes. It holds for one Database, and is not stored.
struct ConnectionSettings {
  std::atomic<absl::TimeZone> zone = absl::UTCTimeZone();
  std::atomic<double> hourly_price = -1;  // Negative until it is set.
};

// What lasts from one statement of a Database to the next. The members that own threads come last,
// so that their work ends before anything that it uses does.
struct OpenDatabase {
  OpenDatabase(std::shared_ptr<Store> opened, DatabaseOptions given, Gpus chosen);
  // Makes a last try to write the results that a full disk kept out.
  ~OpenDatabase() { store->results.Commit().IgnoreError(); }

  DatabaseOptions options;
  Gpus gpus;
  ConnectionSettings settings;
  std::shared_ptr<Store> store;
  std::shared_ptr<FileManager> files;
  FunctionCatalog functions;
  TableIndexes indexes;
  std::atomic<std::shared_ptr<Files>> prefetching;  // The downloads that outlive their statement.
  std::unique_ptr<WorkerPool> workers;              // Null without a cluster.
  ThreadPool pool;  // All statements share it, so together they use no more cores than one.
  ThreadPool service_pool{1};  // It grows to the calls of services that may wait at once.
};

// One running statement: its view of the database, its progress and its downloads. It belongs to
// the calling thread.
class Session {
 public:
  Session(OpenDatabase& database, std::weak_ptr<Engine> engine, const RunOptions& options,
          std::stop_token closing);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Store& store() const { return *database_.store; }
  // The newest version of the catalog.
  absl::StatusOr<std::shared_ptr<const Catalog>> catalog() const {
    return store().catalog.Newest();
  }
  // See CatalogStore::Change. The intermediates of a video or a model that it removes go too.
  absl::Status ChangeCatalog(std::string_view description, CatalogStore::Editor editor) const;
  FunctionCatalog& functions() const { return database_.functions; }
  TableIndexes& indexes() const { return database_.indexes; }
  ConnectionSettings& settings() const { return database_.settings; }
  const DatabaseOptions& options() const { return database_.options; }
  ThreadPool& pool() const { return database_.pool; }
  const std::weak_ptr<Engine>& engine() const { return engine_; }
  std::weak_ptr<Store> weak_store() const { return database_.store; }
  Monitor& monitor() { return monitor_; }
  const VideoSource& video_source() const { return video_source_; }
  // Null without a cluster.
  ClusterClient* cluster() const { return cluster_.get(); }
  // The connection's zone when the statement began, unless UseZone has set another.
  absl::TimeZone zone() const { return zone_; }
  void UseZone(absl::TimeZone zone) { zone_ = zone; }
  // Lets the statement's downloads go on after it has ended.
  void KeepPrefetching() { keep_prefetching_ = true; }

  bool read_only() const { return options().read_only; }
  absl::Status CheckWritable() const;
  void Log(LogLevel level, const auto&... parts) const {
    if (options().log) options().log(level, absl::StrCat(parts...));
  }
  // Logs a warning, and adds it to `warnings`.
  void Warn(std::vector<std::string>& warnings, const auto&... parts) const {
    Log(LogLevel::kWarning, warnings.emplace_back(absl::StrCat(parts...)));
  }
  // The price in dollars of this machine and any cluster.
  double HourlyPrice() const;

  // The context must not outlive `catalog`. It only checks types, unless a Preparer lends it
  // `prerequisites`.
  BindContext BindContextFor(const Catalog& catalog, const ScannedTables& scanned = {},
                             Prerequisites* prerequisites = nullptr) const;
  // With `scratch`, the query's results go there, and not into the database's cache.
  QueryContext ContextFor(std::shared_ptr<const Catalog> catalog, Store* scratch = nullptr);

 private:
  OpenDatabase& database_;
  const std::weak_ptr<Engine> engine_;
  Monitor monitor_;
  const InterruptScope interrupts_{[this] { return monitor_.Poll(); }};
  const Sqlite::Interruptible interruptible_{[this] { return monitor_.Poll(); }};
  const VideoSource video_source_;
  std::shared_ptr<ClusterClient> cluster_;
  absl::TimeZone zone_ = settings().zone;
  bool keep_prefetching_ = false;
};

}  // namespace viva
