#include "database/cache_statements.h"

#include <set>

#include "core/status.h"
#include "database/result_data.h"
#include "exec/stored_images.h"
#include "exec/table_index.h"
#include "exec/timing.h"
#include "model/settings.h"
#include "plan/nearest.h"
#include "sql/location.h"

namespace viva {
namespace {

// The results of one version of one function.
struct Holding {
  ResultCache::Version key;
  std::vector<std::string> names;  // That users know it by, the latest first.
  bool is_current = true;
  bool counts_frames = true;  // Results on sound alone are not stored by frame.
};

Holding Describe(const ResultCache::Version& key, const Catalog& catalog,
                 std::span<const ModelEntry> every_model) {
  Holding holding{key};
  if (key.function == kModelFunction) {
    for (const ModelEntry& model : every_model) {
      if (model.version != key.version) continue;
      holding.names.insert(holding.names.begin(), model.name);
      holding.counts_frames = model.task != kSpeechTask;
    }
    holding.is_current = std::ranges::count(catalog.models, key.version, &ModelEntry::version) > 0;
  } else if (key.function == kStoredImage) {
    holding.names = {"stored_image"};
  } else if (const std::size_t space = key.function.rfind(' '); space != std::string::npos) {
    holding.names = {
        key.function.substr(space + 1)};  // Built-ins have names that no user can give.
  } else {
    const auto own = catalog.functions.find(key.function);
    holding.is_current =
        own != catalog.functions.end() && own->second.signature.version == key.version;
    holding.counts_frames =
        own == catalog.functions.end() ||
        std::ranges::count(own->second.signature.parameters, Type::Audio(), &Parameter::type) == 0;
  }
  if (holding.names.empty()) holding.names = {key.function};
  return holding;
}

absl::StatusOr<std::vector<Holding>> ListHoldings(Store& store, const Catalog& catalog) {
  store.results.Commit().IgnoreError();  // A full disk is a reason to be here.
  ASSIGN_OR_RETURN(const std::vector<ModelEntry> every_model, store.catalog.EveryModel());
  ASSIGN_OR_RETURN(const std::vector<ResultCache::Version> versions, store.results.Versions());
  std::vector<Holding> holdings;
  for (const ResultCache::Version& key : versions)
    holdings.push_back(Describe(key, catalog, every_model));
  std::ranges::stable_sort(holdings, NameLess(),
                           [](const Holding& holding) { return holding.names[0]; });
  return holdings;
}

absl::StatusOr<Rows> RowsOf(const Video& video, std::optional<double> fps, const Archive& archive) {
  ASSIGN_OR_RETURN(const Timing timing,
                   Timing::HasEveryFrame(video, fps) ? Timing() : Timing::Of(video, fps, archive));
  return timing.listed ? *timing.listed : RowRange(0, video.segment.frames);
}

// The share of rows that have a result, in the tables where any has. NULL if there is no such
// table.
absl::StatusOr<Value> CoverageOf(const ResultCache::Inventory& inventory, const Catalog& catalog,
                                 const Archive& archive) {
  std::int64_t covered = 0;
  std::int64_t total = 0;
  const auto has_any = [&](const Video& video) {
    return inventory.frames.contains(video.segment.id);
  };
  for (const Table& table : catalog.tables) {
    if (std::ranges::none_of(table.videos, has_any)) continue;
    for (const Video& video : table.videos) {
      ASSIGN_OR_RETURN(const Rows rows, RowsOf(video, table.fps, archive));
      total += std::ssize(rows);
      if (!has_any(video)) continue;
      const std::vector<bool>& known = inventory.frames.at(video.segment.id);
      covered += std::ranges::count_if(
          rows, [&](std::uint32_t frame) { return frame < known.size() && known[frame]; });
    }
  }
  return total > 0 ? Value(static_cast<double>(covered) / static_cast<double>(total)) : Value();
}

}  // namespace

absl::StatusOr<Result> ShowCache(Session& session) {
  Store& store = *session.store;
  ASSIGN_OR_RETURN(const auto catalog, store.catalog.Newest());
  ASSIGN_OR_RETURN(const std::vector<Holding> holdings, ListHoldings(store, *catalog));
  std::vector<std::vector<Value>> rows;
  for (const Holding& holding : holdings) {
    RETURN_IF_ERROR(session.monitor.Poll());
    ASSIGN_OR_RETURN(ResultCache::Inventory inventory, store.results.TakeInventory(holding.key));
    if (inventory.results == 0) continue;
    if (holding.key.function == kStoredImage)
      inventory.bytes += store.side_files->BytesOf(StoredImagePrefix(holding.key.version));
    ASSIGN_OR_RETURN(const Value coverage, holding.counts_frames
                                               ? CoverageOf(inventory, *catalog, session.archive)
                                               : Value());
    rows.push_back({holding.names[0], holding.key.version, holding.is_current, inventory.results,
                    coverage, inventory.bytes});
  }
  return MakeResult({{"function", Type::Text()},
                     {"version", Type::Text()},
                     {"current", Type::Boolean()},
                     {"results", Type::BigInt()},
                     {"coverage", Type::Double()},
                     {"bytes", Type::BigInt()}},
                    rows);
}

absl::StatusOr<Result> DropCache(Session& session, const statement::DropCache& drop) {
  Store& store = *session.store;
  ASSIGN_OR_RETURN(const auto catalog, store.catalog.Newest());
  ASSIGN_OR_RETURN(const std::vector<Holding> holdings, ListHoldings(store, *catalog));
  std::vector<ResultCache::Version> dropped;
  std::set<std::string> known;
  for (const Holding& holding : holdings) {
    const auto is_named = [&](const std::string& name) {
      return absl::EqualsIgnoreCase(name, drop.function->text);
    };
    known.insert(holding.names[0]);
    if ((!drop.function || std::ranges::any_of(holding.names, is_named)) &&
        drop.version.value_or(holding.key.version) == holding.key.version) {
      dropped.push_back(holding.key);
    }
  }
  if (drop.function && dropped.empty()) {
    const Name& name = *drop.function;
    return At(
        drop.version
            ? QueryError("the cache has no version '", *drop.version, "' of ", name.text)
            : UnknownName("cached function", name.text, std::vector(known.begin(), known.end())),
        name.position);
  }

  ASSIGN_OR_RETURN(std::int64_t bytes, store.results.Drop(dropped));
  for (const ResultCache::Version& key : dropped) {
    if (key.function != kStoredImage) continue;
    const std::string prefix = StoredImagePrefix(key.version);
    bytes +=
        store.side_files->Remove([&](std::string_view file) { return file.starts_with(prefix); });
  }
  // An index is a copy of cached vectors, so it goes with them.
  Catalog untouched = *catalog;
  const Vocabulary vocabulary = session.VocabularyFor(*catalog, FunctionCatalog::Use::kCheckTypes);
  for (Table& table : untouched.tables) {
    const auto is_cached = [&](const TermPtr& call) { return store.results.Knows(CallKey(*call)); };
    std::erase_if(table.indexes, [&](const IndexEntry& index) {
      const absl::StatusOr<TermPtr> vector = BindIndex(index, table, vocabulary);
      return !vector.ok() || !std::ranges::all_of(CallsIn({*vector}), is_cached);
    });
  }
  bytes += session.indexes.KeepOnly(untouched, *store.side_files);
  return MakeResult({{"bytes", Type::BigInt()}}, {std::vector<Value>(1, bytes)});
}

}  // namespace viva
