#include "database/engine.h"

#include "database/audience.h"
#include "database/erasure.h"
#include "database/materialize.h"
#include "database/streams.h"
#include "exec/join_table.h"
#include "model/gpus.h"
#include "store/format.h"

namespace viva {
namespace {

constexpr int kMaxThreads = 1024;
// About what clouds ask for a virtual core.
constexpr double kDollarsACoreHour = 0.05;

thread_local int statements_of_thread = 0;

}  // namespace

void Session::Log(LogLevel level, std::string_view message) const {
  if (options.log) options.log(level, message);
}

Vocabulary Session::VocabularyFor(const Catalog& catalog, FunctionCatalog::Use use,
                                  const FunctionCatalog::Scanned& scanned,
                                  const ExampleEmbedder& examples) const {
  Registry registry = functions.RegistryFor(catalog, use, scanned, examples);
  AddMaterialized(catalog, store->side_files, registry);
  Vocabulary vocabulary{std::move(registry), zone};
  for (const auto& then : catalog.past) {
    const auto names =
        std::make_shared<const Registry>(VocabularyFor(*then, use, scanned, examples).registry);
    for (const Table& table : then->tables) vocabulary.past[&table] = names;
  }
  return vocabulary;
}

absl::Status Session::CheckWritable() const {
  return options.read_only ? StorageError(store->file->name(), " was opened read-only")
                           : absl::OkStatus();
}

QueryContext Session::ContextFor(std::shared_ptr<const Catalog> catalog, Store& other) {
  QueryContext context{std::move(catalog), other, pool, monitor, archive};
  context.courier = courier;
  context.tables = std::make_shared<JoinTables>();
  context.indexes = &indexes;
  context.waiting_pool = &waiting_pool;
  context.gpu_readers = std::make_shared<ReaderPool>(pool.size(), gpus);
  return context;
}

double Session::HourlyPrice() const {
  const std::size_t cores = pool.size() + (courier ? courier->workforce().cores() : 0);
  const double set = settings.hourly_price;
  return set >= 0 ? set : kDollarsACoreHour * static_cast<double>(cores);
}

Engine::Parts::Parts(std::shared_ptr<Store> opened, DatabaseOptions given, Gpus chosen)
    : options(std::move(given)),
      gpus(std::move(chosen)),
      store(std::move(opened)),
      files(std::make_shared<FileManager>(options.remote, store->side_files->home().database())),
      functions(*store, files, options, gpus),
      workforce(options.cluster ? std::make_unique<Workforce>(options.cluster) : nullptr),
      pool(options.threads) {}

absl::StatusOr<std::shared_ptr<Engine>> Engine::Open(const std::filesystem::path& path,
                                                     DatabaseOptions options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return QueryError("threads must lie between 1 and ", kMaxThreads, ", not ", options.threads);
  }
  if (options.remote.cache_bytes < 0)
    return QueryError("the video cache holds 0 bytes or more, not ", options.remote.cache_bytes);
  if (const double seconds = options.remote.timeout_seconds; !(seconds > 0 && seconds <= 86400))
    return QueryError("a timeout lies above 0 seconds and within a day, unlike ", seconds);
  ASSIGN_OR_RETURN(Gpus gpus, ChooseGpus(options));
  if (absl::StrContains(path.native(), '\0'))
    return QueryError("a path cannot hold a NUL character");
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> file, OpenDatabaseFile(path, options.read_only));
  options.read_only = file->read_only();
  return Catching(kQueryError, [&]() -> absl::StatusOr<std::shared_ptr<Engine>> {
    auto store = std::make_shared<Store>(std::move(file), std::make_shared<SideFiles>(path));
    if (!options.read_only) ResumeErasures(*store);
    auto engine = std::make_shared<Engine>(std::move(store), std::move(options), std::move(gpus));
    if (!path.empty()) engine->path_ = std::filesystem::absolute(path);
    return engine;
  });
}

Engine::Engine(std::shared_ptr<Store> store, DatabaseOptions options, Gpus gpus)
    : parts_(std::make_unique<Parts>(std::move(store), std::move(options), std::move(gpus))),
      audience_(std::make_unique<Audience>()),
      streams_(std::make_unique<Streams>(*this)) {}

Engine::~Engine() = default;

void Engine::Begin(Session& session, Parts& parts) {
  const auto poll = [&session] { return session.monitor.Poll(); };
  session.archive = {std::make_shared<Files>(parts.files, poll), &parts.store->segments};
  if (!parts.workforce) return;
  parts.workforce->Recount();
  session.courier = std::make_shared<Courier>(*parts.workforce, session.archive);
}

void Engine::End(Session& session, Parts& parts) {
  const std::shared_ptr<Files>& files = session.archive.files;
  if (!files) return;
  files->network().EndPolling();
  if (!session.fetches_on) return files->network().Stop();
  std::shared_ptr<Files> earlier;  // Let go after the lock, since that waits for its threads.
  const std::scoped_lock lock(mutex_);
  earlier = std::exchange(parts.fetching, files);
}

absl::StatusOr<std::shared_ptr<Engine::Parts>> Engine::Enter() {
  if (is_inherited()) return StorageError("a forked process must open the database for itself");
  // It would wait for workers that may all be waiting for it.
  if (ThreadPool::OnWorker())
    return QueryError("a function that a query calls cannot use a database");
  const std::scoped_lock lock(mutex_);
  if (closing_.stop_requested()) return StorageError("the database is closed");
  ++statements_;
  ++statements_of_thread;
  return std::shared_ptr<Parts>(parts_.get(), [this](Parts*) {
    --statements_of_thread;
    std::unique_lock leaving(mutex_);
    --statements_;
    left_.notify_all();
    if (statements_ == 0 && closes_when_idle_) CloseParts(leaving);
  });
}

bool Engine::IsCalledBack() { return statements_of_thread > 0 || ThreadPool::OnWorker(); }

void Engine::Close() {
  if (is_inherited()) {
    std::ignore = parts_.release();
    std::ignore = streams_.release();
    return;
  }
  // They write what they have first.
  if (!IsCalledBack()) streams_->StopAll();
  std::unique_lock lock(mutex_);
  closing_.request_stop();
  if (IsCalledBack() && statements_ > 0) {
    closes_when_idle_ = true;
    return;
  }
  if (ThreadPool::OnWorker()) return;  // A call that outlasts its query; the destructor closes.
  left_.wait(lock, [this] { return statements_ == 0; });
  CloseParts(lock);
}

void Engine::CloseParts(std::unique_lock<std::mutex>& lock) {
  const std::unique_ptr<Parts> parts = std::move(parts_);
  lock.unlock();
  // A last try for results that a full disk kept out.
  if (parts) parts->store->results.Commit().IgnoreError();
}

}  // namespace viva
