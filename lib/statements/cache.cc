#include "statements/statements.h"

#include <set>

#include "core/status.h"
#include "engine/materialize.h"
#include "engine/result_data.h"
#include "exec/search/table_index.h"
#include "functions/models/models.h"
#include "functions/models/questions.h"
#include "plan/binder.h"
#include "sql/location.h"
#include "video/stored_images.h"
#include "video/timing.h"

namespace viva {
namespace {

// What SHOW CACHE and DROP CACHE call the intermediates of any model.
constexpr std::string_view kIntermediatesName = "intermediates";

// The results of one version of one function.
struct CachedFunction {
  ResultCache::Version key;
  std::vector<std::string> names;  // The names that users know it by, the latest first.
  bool is_current = true;
  bool counts_frames = true;  // Results on sound alone are not stored by frame.
};

CachedFunction Describe(const ResultCache::Version& key, const Catalog& catalog,
                        std::span<const ModelEntry> every_model) {
  CachedFunction cached{key};
  if (key.function == kModelFunction) {
    for (const ModelEntry& model : every_model) {
      if (model.version != key.version) continue;
      cached.names.insert(cached.names.begin(), model.name);
      cached.counts_frames = StoresResultsByFrame(model);
    }
    cached.is_current = std::ranges::count(catalog.models, key.version, &ModelEntry::version) > 0;
  } else if (key.function == kStoredImage) {
    cached.names = {"stored_image"};
  } else if (const std::size_t space = key.function.rfind(' '); space != std::string::npos) {
    // A built-in's stored name has a prefix, so that no user can give the same.
    cached.names = {key.function.substr(space + 1)};
  } else {
    const auto own = catalog.functions.find(key.function);
    cached.is_current =
        own != catalog.functions.end() && own->second.signature.version == key.version;
    cached.counts_frames =
        own == catalog.functions.end() ||
        std::ranges::count(own->second.signature.parameters, Type::Audio(), &Parameter::type) == 0;
  }
  if (cached.names.empty()) cached.names = {key.function};
  return cached;
}

// One model may serve both `ask` and `caption`, whose results differ in their type.
std::vector<CachedFunction> SplitByBuiltin(const CachedFunction& cached) {
  const auto is_called = [&](std::string_view name) {
    return std::ranges::count(cached.names, name) > 0;
  };
  if (cached.key.function != kModelFunction || (!is_called(kAsk) && !is_called(kCaption)))
    return {cached};
  const auto part = [&](std::string_view name, const Type& type) {
    CachedFunction own = cached;
    own.key.type = type.ToString();
    std::erase_if(own.names, [](const auto& other) { return other == kAsk || other == kCaption; });
    own.names.emplace(own.names.begin(), name);
    return own;
  };
  return {part(kAsk, Type::List(Type::Double())), part(kCaption, Type::Text())};
}

absl::StatusOr<std::vector<CachedFunction>> ListCached(Store& store, const Catalog& catalog) {
  store.results.Commit().IgnoreError();  // DROP CACHE must work when the disk is full.
  ASSIGN_OR_RETURN(const std::vector<ModelEntry> every_model, store.catalog.EveryModel());
  ASSIGN_OR_RETURN(const std::vector<ResultCache::Version> versions, store.results.Versions());
  std::vector<CachedFunction> functions;
  for (const ResultCache::Version& key : versions) {
    for (CachedFunction& part : SplitByBuiltin(Describe(key, catalog, every_model)))
      functions.push_back(std::move(part));
  }
  std::ranges::stable_sort(functions, NameLess(),
                           [](const CachedFunction& cached) { return cached.names[0]; });
  return functions;
}

absl::StatusOr<Rows> RowsOf(const Video& video, std::optional<double> fps,
                            const VideoSource& video_source) {
  ASSIGN_OR_RETURN(const Timing timing, Timing::HasEveryFrame(video, fps)
                                            ? Timing()
                                            : Timing::Of(video, fps, video_source));
  return timing.listed ? *timing.listed : RowRange(0, video.segment.frames);
}

// The share of rows that have a result, in the tables where any has. NULL if there is no such
// table.
absl::StatusOr<Value> CoverageOf(const ResultCache::Inventory& inventory, const Catalog& catalog,
                                 const VideoSource& video_source) {
  std::int64_t covered = 0;
  std::int64_t total = 0;
  const auto has_any = [&](const Video& video) {
    return inventory.frames.contains(video.segment.id);
  };
  for (const Table& table : catalog.tables) {
    if (std::ranges::none_of(table.videos, has_any)) continue;
    for (const Video& video : table.videos) {
      ASSIGN_OR_RETURN(const Rows rows, RowsOf(video, table.fps, video_source));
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

static absl::StatusOr<Result> ShowCache(Session& session) {
  Store& store = session.store();
  ASSIGN_OR_RETURN(const auto catalog, store.catalog.Newest());
  ASSIGN_OR_RETURN(const std::vector<CachedFunction> functions, ListCached(store, *catalog));
  std::vector<std::vector<Value>> rows;
  for (const CachedFunction& cached : functions) {
    RETURN_IF_ERROR(session.monitor().Poll());
    ASSIGN_OR_RETURN(ResultCache::Inventory inventory, store.results.TakeInventory(cached.key));
    if (inventory.results == 0) continue;
    if (cached.key.function == kStoredImage)
      inventory.bytes += store.side_files->BytesOf(StoredImagePrefix(cached.key.version));
    ASSIGN_OR_RETURN(
        const Value coverage,
        cached.counts_frames ? CoverageOf(inventory, *catalog, session.video_source()) : Value());
    rows.push_back({cached.names[0], cached.key.version, cached.is_current, inventory.results,
                    coverage, inventory.bytes});
  }
  ASSIGN_OR_RETURN(const std::vector<ModelEntry> every_model, store.catalog.EveryModel());
  std::set<std::string> seen;
  for (const ModelEntry& model : every_model) {
    if (!seen.insert(model.version).second) continue;
    const auto [pictures, bytes] = store.intermediates.TakeInventory(model.version);
    const bool is_current =
        std::ranges::count(catalog->models, model.version, &ModelEntry::version) > 0;
    if (bytes > 0)
      rows.push_back(
          {std::string(kIntermediatesName), model.version, is_current, pictures, Value(), bytes});
  }
  return MakeResult({{"function", Type::Text()},
                     {"version", Type::Text()},
                     {"current", Type::Boolean()},
                     {"results", Type::BigInt()},
                     {"coverage", Type::Double()},
                     {"bytes", Type::BigInt()}},
                    rows);
}

absl::StatusOr<Result> DropCache(Session& session, const std::optional<Name>& function,
                                 const std::optional<std::string>& version) {
  Store& store = session.store();
  ASSIGN_OR_RETURN(const auto catalog, store.catalog.Newest());
  ASSIGN_OR_RETURN(const std::vector<CachedFunction> functions, ListCached(store, *catalog));
  std::vector<ResultCache::Version> dropped;
  std::set<std::string> known;
  for (const CachedFunction& cached : functions) {
    const auto is_named = [&](const std::string& name) {
      return absl::EqualsIgnoreCase(name, function->text);
    };
    known.insert(cached.names[0]);
    if ((!function || std::ranges::any_of(cached.names, is_named)) &&
        version.value_or(cached.key.version) == cached.key.version) {
      dropped.push_back(cached.key);
    }
  }
  const bool names_intermediates =
      function && absl::EqualsIgnoreCase(function->text, kIntermediatesName);
  if (function && dropped.empty() && !names_intermediates) {
    const Name& name = *function;
    return At(version ? QueryError("the cache has no version '", *version, "' of ", name.text)
                      : UnknownName("cached function", name.text,
                                    std::vector(known.begin(), known.end())),
              name.position);
  }

  ASSIGN_OR_RETURN(std::int64_t bytes, store.results.Drop(dropped));
  if (!function || names_intermediates) bytes += store.intermediates.Drop(version);
  const std::vector<std::string> kept_models = store.results.VersionsOf(kModelFunction);
  for (const ResultCache::Version& key : dropped) {
    if (key.function == kModelFunction && std::ranges::count(kept_models, key.version) == 0)
      bytes += store.intermediates.Drop(key.version);
    if (key.function != kStoredImage) continue;
    const std::string prefix = StoredImagePrefix(key.version);
    bytes +=
        store.side_files->Remove([&](std::string_view file) { return file.starts_with(prefix); });
  }
  // An index is a copy of cached vectors, so it goes with them.
  Catalog untouched = *catalog;
  const BindContext bind_context = session.BindContextFor(*catalog);
  for (Table& table : untouched.tables) {
    const auto is_cached = [&](const ExprPtr& call) { return store.results.Knows(CallKey(*call)); };
    std::erase_if(table.indexes, [&](const IndexEntry& index) {
      const absl::StatusOr<ExprPtr> vector = BindIndex(index, table, bind_context);
      return !vector.ok() || !std::ranges::all_of(CallsIn({*vector}), is_cached);
    });
  }
  bytes += session.indexes().KeepOnly(untouched, *store.side_files);
  return MakeResult({{"bytes", Type::BigInt()}}, {std::vector<Value>(1, bytes)});
}

const bool kShowCache = RegisterStatement("SHOW CACHE", ShowCache);
const bool kDropCache = RegisterStatement({"DROP CACHE"}, [](const StatementParser& in) {
  std::optional<Name> function;
  std::optional<std::string> version;
  if (in.tokens.Accept("FOR")) function = in.tokens.ExpectName("the name of a function");
  if (function && in.tokens.Accept("VERSION")) version = in.ParseText("a version").text;
  return Defer(DropCache, function, version);
});
const bool kMaterialize =
    RegisterStatement({"MATERIALIZE", "MATERIALISE"}, [](const StatementParser& in) {
      std::vector<Expr> columns;
      do {
        columns.push_back(in.query.ParseExpr());
      } while (in.tokens.Accept(","));
      in.tokens.Expect("ON");
      return Defer(Materialize, in.ParseRowsWithSettings(), columns);
    });

}  // namespace viva
