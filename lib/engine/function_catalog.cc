#include "engine/function_catalog.h"

#include <algorithm>
#include <array>

#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/models/examples.h"
#include "functions/models/people/people.h"
#include "functions/models/plates.h"
#include "functions/models/similarity.h"
#include "functions/models/tasks/speech.h"
#include "functions/video/signals.h"
#include "functions/video/video_functions.h"
#include "plan/columns.h"
#include "sql/lexer.h"
#include "video/video_source.h"

namespace viva {
namespace {

// The results of a version with this prefix last only as long as its registration.
constexpr std::string_view kTemporaryVersion = "temporary:";

// For a function that this connection has not registered. A process that was killed may have left
// results of a temporary version behind, so those are looked for under a version that has none.
Signature UnregisteredSignature(Signature signature) {
  if (signature.version.starts_with(kTemporaryVersion)) signature.version = kTemporaryVersion;
  return signature;
}

// The model that is recorded for the built-in. One of another task only has its name.
const ModelEntry* RecordedModelOf(const Catalog& catalog, std::string_view builtin) {
  const ModelEntry* named = FindNamed(catalog.models, builtin);
  return named && BuiltinServedBy(*named) ? named : nullptr;
}

}  // namespace

bool YieldsToAnyModel(std::string_view builtin) {
  constexpr std::array kNames = {"find", "ask",        "caption", "color",     "count_of",
                                 "only", "plate_vote", "plates",  "same_plate"};
  return std::ranges::any_of(
      kNames, [&](std::string_view name) { return absl::EqualsIgnoreCase(name, builtin); });
}

const ModelBuiltin* BuiltinServedBy(const ModelEntry& model) {
  const ModelBuiltin* builtin = FindNamed(ModelBuiltins(), model.name);
  return builtin && builtin->task != model.task && YieldsToAnyModel(model.name) ? nullptr : builtin;
}

absl::Status CheckFunctionName(std::string_view name) {
  RETURN_IF_ERROR(CheckName("function", name));
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
  };
  if (std::ranges::all_of(name, is_plain) && !IsReserved(name) &&
      !absl::EqualsIgnoreCase(name, "try_cast") && !absl::EqualsIgnoreCase(name, "struct") &&
      !absl::EqualsIgnoreCase(name, kTimeWindow)) {
    return absl::OkStatus();
  }
  return QueryError(
      "\"", name,
      "\" cannot name a function: use letters, digits and _, and no word that SQL reserves");
}

absl::Status PutModel(const Catalog& catalog, ModelEntry model, CatalogEdit& edit) {
  if (const ModelBuiltin* builtin = BuiltinServedBy(model)) {
    if (builtin->task != model.task) {
      return QueryError(builtin->name, " needs a model for ", builtin->task,
                        ", but this one is for ", model.task);
    }
    model.name = builtin->name;
  }
  const ModelEntry* old = FindNamed(catalog.models, model.name);
  model.id = old ? old->id : 0;
  edit.Put(ToEntry(model));
  return absl::OkStatus();
}

FunctionCatalog::~FunctionCatalog() {
  for (const auto& [name, function] : registered_) DropTemporaryResults(*function);
}

void FunctionCatalog::DropTemporaryResults(const Function& ended) {
  const Signature& signature = ended.signature();
  if (options_.read_only || !signature.version.starts_with(kTemporaryVersion)) return;
  // Whatever a failure leaves behind takes space, and never answers a query.
  store_.results.Commit().IgnoreError();
  const ResultCache::Version key{signature.name, signature.version};
  store_.results.Drop(std::span(&key, 1)).IgnoreError();
}

Registry FunctionCatalog::RegistryFor(const Catalog& catalog, const ScannedTables& scanned,
                                      Prerequisites* prerequisites) {
  Registry registry = Builtins();
  AddWindows(catalog, registry);
  ModelContext models = ModelsFor(catalog, scanned, prerequisites);
  AddAudio(models.clock, registry);
  AddClip(catalog, models.clock, registry);
  AddCorrections(catalog, models.clock, registry);
  AddSignals(models.clock, registry);
  for (const ModelBuiltin& builtin : ModelBuiltins()) {
    registry[builtin.name] = [models, &builtin](const CallSite& site) -> absl::StatusOr<ExprPtr> {
      ASSIGN_OR_RETURN(const ModelEntry model, models.model_for(builtin.name));
      return BindModel(model, site, models);
    };
  }
  Registry own;
  for (const ModelEntry& model : catalog.models) {
    (BuiltinServedBy(model) ? registry : own)[model.name] = [models, &model](const CallSite& site) {
      return BindModel(model, site, models);
    };
  }
  // sentence_segment needs its model only for videos without subtitles.
  registry[std::string(kSentenceSegment)] = [models](const CallSite& site) {
    return BindSentenceSegment(site, models);
  };
  const auto add = [&](const std::string& name, std::shared_ptr<Function> function) {
    own.erase(name);  // So that the key takes this letter case.
    own[name] = [function = std::move(function)](const CallSite& site) {
      return BindCall(function, site);
    };
  };
  for (const auto& [name, entry] : catalog.functions)
    add(name, MakeAbsentFunction(UnregisteredSignature(entry.signature)));
  const MutexLock lock(mutex_);
  for (const auto& [name, function] : registered_) {
    const auto then = catalog.functions.find(name);
    if (!catalog.pins_functions ||
        (then != catalog.functions.end() &&
         then->second.signature.version == function->signature().version))
      add(function->signature().name, function);
  }
  for (auto& [name, binding] : own) {
    auto built_in = registry.extract(name);
    registry[name] = std::move(binding);
    if (built_in) AddBuiltin(registry, built_in.key(), std::move(built_in.mapped()));
  }
  AddPlates(models, registry);
  AddClassify(registry);
  AddPeople(models, registry);
  AddSimilarity(std::move(models), registry);
  return registry;
}

ModelContext FunctionCatalog::ModelsFor(const Catalog& catalog, const ScannedTables& scanned,
                                        Prerequisites* prerequisites) {
  const auto model_for = [&catalog,
                          prerequisites](std::string_view name) -> absl::StatusOr<ModelEntry> {
    if (const ModelEntry* chosen = RecordedModelOf(catalog, name)) return *chosen;
    const ModelBuiltin& builtin = *FindNamed(ModelBuiltins(), name);
    if (prerequisites) {
      if (prerequisites->models.contains(&builtin)) return prerequisites->models[&builtin];
      prerequisites->missing_models.push_back(&builtin);
    }
    return ModelEntry{.name = builtin.name,
                      .version = builtin.name,
                      .task = builtin.task,
                      .min_score = 0.5,
                      .reads_text = true};
  };
  const auto embed_example = [prerequisites](const ExprPtr& embedder,
                                             const Value& example) -> absl::StatusOr<Example> {
    const std::string key = embedder->id + IdOfExample(example);
    if (prerequisites->examples.contains(key)) return prerequisites->examples[key];
    prerequisites->missing_examples.push_back({key, embedder, example});
    return Example{.vectors = {{1}}, .offsets = {0}};
  };
  std::vector<const Table*> all;
  for (const Table& table : catalog.tables) all.push_back(&table);
  const auto timeline_of = [this](const Video& video) {
    return LoadTimeline(video, {std::make_shared<Files>(files_), &store_.segments});
  };
  return {library_,
          catalog,
          prerequisites != nullptr,
          model_for,
          scanned.value_or(all),
          store_.transcripts,
          std::make_shared<FrameClock>(catalog, timeline_of),
          store_.rows,
          prerequisites ? ExampleEmbedder(embed_example) : nullptr};
}

absl::StatusOr<ModelEntry> FunctionCatalog::ModelFor(const ModelBuiltin& builtin) {
  ASSIGN_OR_RETURN(const auto before, store_.catalog.Newest());
  if (const ModelEntry* chosen = RecordedModelOf(*before, builtin.name)) return *chosen;
  absl::StatusOr<ModelEntry> model = library_.Choose(builtin.defaults);
  RETURN_IF_ERROR(Prefixed(model.status(), builtin.name, " has no model: "));
  model->name = builtin.name;
  if (!options_.read_only) {
    RETURN_IF_ERROR(
        store_.catalog.Change("choose model", [&](const Catalog& newest, CatalogEdit& edit) {
          if (const ModelEntry* chosen_meanwhile = RecordedModelOf(newest, builtin.name))
            model = *chosen_meanwhile;
          // Where a user's own model has the name, the default serves without being recorded.
          return FindNamed(newest.models, builtin.name) ? absl::OkStatus()
                                                        : PutModel(newest, *model, edit);
        }));
  }
  if (options_.log) {
    const std::string revision = model->revision.empty() ? "" : " (" + model->revision + ")";
    options_.log(LogLevel::kInfo, absl::StrCat(builtin.name, " uses ", model->source, revision,
                                               " in this database"));
  }
  return model;
}

absl::Status FunctionCatalog::Register(std::string_view name, FunctionDefinition definition) {
  RETURN_IF_ERROR(CheckFunctionName(name));
  ASSIGN_OR_RETURN(std::shared_ptr<Function> function,
                   MakeUserFunction(std::string(name), std::move(definition), gpus_));
  if (!options_.read_only) {
    RETURN_IF_ERROR(store_.catalog.Change("register function", [&](const Catalog& newest,
                                                                   CatalogEdit& edit) {
      const auto old = newest.functions.find(name);
      const bool known = old != newest.functions.end();
      const Entry entry = ToEntry(FunctionEntry{known ? old->second.id : 0, function->signature()});
      if (!known || ToEntry(old->second).body != entry.body) edit.Put(entry);
      return absl::OkStatus();
    }));
  }
  // The old function is released outside the lock, since a Python one waits for the GIL.
  const std::string version = function->signature().version;
  MutexLock lock(mutex_);
  registered_[std::string(name)].swap(function);
  lock.unlock();
  if (function && function->signature().version != version) DropTemporaryResults(*function);
  return absl::OkStatus();
}

void FunctionCatalog::Unregister(const std::string& name) {
  MutexLock lock(mutex_);
  const auto dropped = registered_.extract(name);
  lock.unlock();
  if (dropped) DropTemporaryResults(*dropped.mapped());
}

}  // namespace viva
