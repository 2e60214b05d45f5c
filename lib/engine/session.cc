#include "engine/session.h"

#include "cluster/cluster_environment.h"
#include "engine/materialize.h"

namespace viva {

OpenDatabase::OpenDatabase(std::shared_ptr<Store> opened, DatabaseOptions given, Gpus chosen)
    : options(std::move(given)),
      gpus(std::move(chosen)),
      store(std::move(opened)),
      files(std::make_shared<FileManager>(options.remote, store->side_files->home().database())),
      functions(*store, files, options, gpus),
      workers(options.cluster ? std::make_unique<WorkerPool>(options.cluster) : nullptr),
      pool(options.threads) {}

Session::Session(OpenDatabase& database, std::weak_ptr<Engine> engine, const RunOptions& options,
                 std::stop_token closing)
    : database_(database),
      engine_(std::move(engine)),
      monitor_(options, std::move(closing)),
      video_source_{std::make_shared<Files>(database.files, [this] { return monitor_.Poll(); }),
                    &database.store->segments} {
  if (!database.workers) return;
  database.workers->Recount();
  cluster_ = std::make_shared<ClusterClient>(*database.workers, video_source_);
}

Session::~Session() {
  Network& network = video_source_.files->network();
  network.EndPolling();
  // Letting go of an earlier statement's downloads waits for their threads, so it is done outside
  // the atomic's lock.
  if (keep_prefetching_) {
    database_.prefetching.exchange(video_source_.files);
  } else {
    network.Stop();
  }
}

absl::Status Session::CheckWritable() const {
  return read_only() ? StorageError(store().file->name(), " was opened read-only")
                     : absl::OkStatus();
}

absl::Status Session::ChangeCatalog(std::string_view description,
                                    CatalogStore::Editor editor) const {
  std::vector<std::string> versions;
  std::map<std::int64_t, std::size_t> videos;  // How many each table has, by its id.
  RETURN_IF_ERROR(store().catalog.Change(description, [&](const Catalog& old, CatalogEdit& edit) {
    for (const ModelEntry& model : old.models) versions.push_back(model.version);
    for (const Table& table : old.tables) {
      if (!table.videos.empty()) videos[table.id] = table.videos.size();
    }
    return editor(old, edit);
  }));
  const absl::StatusOr<std::shared_ptr<const Catalog>> changed = catalog();
  if (!changed.ok()) return absl::OkStatus();  // The change stands.
  for (const ModelEntry& model : (*changed)->models) std::erase(versions, model.version);
  for (const Table& table : (*changed)->tables) {
    if (table.videos.size() >= videos[table.id]) videos.erase(table.id);
  }
  if (!versions.empty() || !videos.empty()) store().intermediates.KeepOnly(**changed);
  return absl::OkStatus();
}

double Session::HourlyPrice() const {
  constexpr double kDollarsACoreHour = 0.05;  // About what clouds ask for a virtual core.
  const std::size_t cores = pool().size() + (cluster_ ? cluster_->workers().cores() : 0);
  const double set = settings().hourly_price;
  return set >= 0 ? set : kDollarsACoreHour * static_cast<double>(cores);
}

BindContext Session::BindContextFor(const Catalog& catalog, const ScannedTables& scanned,
                                    Prerequisites* prerequisites) const {
  Registry registry = functions().RegistryFor(catalog, scanned, prerequisites);
  AddMaterialized(catalog, store().side_files, registry);
  BindContext bind_context{std::move(registry), zone_};
  for (const auto& then : catalog.past) {
    const auto names =
        std::make_shared<const Registry>(BindContextFor(*then, scanned, prerequisites).registry);
    for (const Table& table : then->tables) bind_context.past[&table] = names;
  }
  return bind_context;
}

QueryContext Session::ContextFor(std::shared_ptr<const Catalog> catalog, Store* scratch) {
  auto environment =
      std::make_shared<Environment>(pool(), &database_.service_pool, &indexes(), database_.gpus);
  if (cluster_) environment = std::make_shared<ClusterEnvironment>(*environment, cluster_);
  Store& cache = scratch ? *scratch : store();
  return {std::move(catalog),
          cache,
          monitor_,
          video_source_,
          std::move(environment),
          Measurements(&cache.statistics)};
}

}  // namespace viva
