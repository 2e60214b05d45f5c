#include "database/function_catalog.h"

#include <algorithm>

#include "database/model_options.h"
#include "exec/video_access.h"
#include "files/url.h"
#include "functions/audio.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/classify.h"
#include "functions/clip.h"
#include "functions/corrections.h"
#include "functions/model_acceptance.h"
#include "functions/signals.h"
#include "functions/similarity.h"
#include "functions/speech.h"
#include "functions/windows.h"
#include "plan/columns.h"
#include "sql/lexer.h"
#include "sql/location.h"

namespace viva {
namespace {

// The results of a version that starts so last only as long as its registration.
constexpr std::string_view kTemporaryVersion = "temporary:";

// For a function that this connection has not registered. A process that was killed may have left
// results of a temporary version behind, so those are looked for under a version that has none.
Signature UnregisteredSignature(Signature signature) {
  if (signature.version.starts_with(kTemporaryVersion)) signature.version = kTemporaryVersion;
  return signature;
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
  if (const ModelBuiltin* builtin = FindNamed(ModelBuiltins(), model.name)) {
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

}  // namespace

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

Registry FunctionCatalog::RegistryFor(const Catalog& catalog, Use use, const Scanned& scanned,
                                      const ExampleEmbedder& examples) {
  Registry registry = Builtins();
  AddWindows(catalog, registry);
  ModelContext models = ModelsFor(catalog, use, scanned);
  if (use == Use::kRun) models.embed_example = examples;
  AddAudio(models.clock, registry);
  AddClip(catalog, models.clock, registry);
  AddCorrections(catalog, models.clock, registry);
  AddSignals(models.clock, registry);
  for (const ModelBuiltin& builtin : ModelBuiltins()) {
    registry[builtin.name] = [models, &builtin](const CallSite& site) -> absl::StatusOr<TermPtr> {
      ASSIGN_OR_RETURN(const ModelEntry model, models.model_for(builtin.name));
      return BindModel(model, site, models);
    };
  }
  Registry own;
  for (const ModelEntry& model : catalog.models) {
    (FindNamed(ModelBuiltins(), model.name) ? registry : own)[model.name] =
        [models, &model](const CallSite& site) { return BindModel(model, site, models); };
  }
  // It turns to its model only where there are no subtitles.
  registry[std::string(kSentenceSegment)] = [models](const CallSite& site) {
    return BindSentenceSegment(site, models);
  };
  const auto add = [&](const std::string& name, std::shared_ptr<Function> function) {
    own.erase(name);  // So that it has this letter case.
    own[name] = [function = std::move(function)](const CallSite& site) {
      return BindCall(function, site);
    };
  };
  for (const auto& [name, entry] : catalog.functions)
    add(name, MakeAbsentFunction(UnregisteredSignature(entry.signature)));
  const std::scoped_lock lock(mutex_);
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
  AddClassify(registry);
  AddSimilarity(std::move(models), registry);
  return registry;
}

ModelContext FunctionCatalog::ModelsFor(const Catalog& catalog, Use use, const Scanned& scanned) {
  const auto model_for = [this, &catalog,
                          use](std::string_view name) -> absl::StatusOr<ModelEntry> {
    if (const ModelEntry* chosen = FindNamed(catalog.models, name)) return *chosen;
    const ModelBuiltin& builtin = *FindNamed(ModelBuiltins(), name);
    if (use == Use::kRun) return ChooseFor(builtin);
    return ModelEntry{.name = builtin.name,
                      .version = builtin.name,
                      .task = builtin.task,
                      .min_score = 0.5,
                      .reads_text = true};
  };
  std::vector<const Table*> all;
  for (const Table& table : catalog.tables) all.push_back(&table);
  const auto timeline_of = [this](const Video& video) {
    return LoadTimeline(video, {std::make_shared<Files>(files_), &store_.segments});
  };
  return {library_,
          catalog,
          use == Use::kRun,
          model_for,
          scanned.value_or(all),
          store_.transcripts,
          std::make_shared<FrameClock>(catalog, timeline_of),
          store_.rows};
}

absl::StatusOr<ModelEntry> FunctionCatalog::ChooseFor(const ModelBuiltin& builtin) {
  ASSIGN_OR_RETURN(const auto before, store_.catalog.Newest());
  if (const ModelEntry* chosen = FindNamed(before->models, builtin.name)) return *chosen;
  absl::StatusOr<ModelEntry> model = library_.Choose(builtin.defaults);
  RETURN_IF_ERROR(Prefixed(model.status(), builtin.name, " has no model: "));
  model->name = builtin.name;
  if (!options_.read_only) {
    RETURN_IF_ERROR(
        store_.catalog.Change("choose model", [&](const Catalog& newest, CatalogEdit& edit) {
          const ModelEntry* chosen_meanwhile = FindNamed(newest.models, builtin.name);
          if (chosen_meanwhile) model = *chosen_meanwhile;
          return chosen_meanwhile ? absl::OkStatus() : PutModel(newest, *model, edit);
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
  // The old one is let go after the lock, since a Python function's destructor waits for the GIL.
  const std::string version = function->signature().version;
  std::unique_lock lock(mutex_);
  registered_[std::string(name)].swap(function);
  lock.unlock();
  if (function && function->signature().version != version) DropTemporaryResults(*function);
  return absl::OkStatus();
}

absl::Status FunctionCatalog::Execute(const statement::DropFunction& drop) {
  RETURN_IF_ERROR(
      store_.catalog.Change("drop function", [&](const Catalog& newest, CatalogEdit& edit) {
        const auto old = newest.functions.find(drop.function.text);
        if (old != newest.functions.end()) edit.Remove(old->second.id);
        if (old != newest.functions.end() || drop.if_exists) return absl::OkStatus();
        std::vector<std::string> known;
        for (const auto& [name, entry] : newest.functions) known.push_back(name);
        return At(UnknownName("registered function", drop.function.text, known),
                  drop.function.position);
      }));
  std::unique_lock lock(mutex_);
  const auto dropped = registered_.extract(drop.function.text);
  lock.unlock();
  if (dropped) DropTemporaryResults(*dropped.mapped());
  return absl::OkStatus();
}

absl::Status FunctionCatalog::Execute(const statement::CreateModel& create) {
  const std::string& name = create.model.text;
  const auto check_name = [&](const Catalog& catalog) -> absl::Status {
    RETURN_IF_ERROR(CheckFunctionName(name));
    const bool is_for_models = FindNamed(ModelBuiltins(), name) || FindNamed(catalog.models, name);
    if (catalog.functions.contains(name) ||
        (!is_for_models && RegistryFor(catalog, Use::kCheckTypes, {}, {}).contains(name)))
      return QueryError("there is already a function ", name);
    if (create.or_replace || !FindNamed(catalog.models, name)) return absl::OkStatus();
    return QueryError("there is already a model ", name, "; CREATE OR REPLACE MODEL replaces it");
  };
  ASSIGN_OR_RETURN(const auto before, store_.catalog.Newest());
  if (const ModelEntry* old = FindNamed(before->models, name); old && create.if_not_exists) {
    if (ParseModelSource(create.source).value_or(ModelSource()).source == old->source) Accept(*old);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(At(check_name(*before), create.model.position));
  ASSIGN_OR_RETURN(ModelSource source, ParseModelSource(create.source));
  ASSIGN_OR_RETURN(source.options, BindModelOptions(create.options, {Builtins()}));
  if (!source.options.empty() && IsUrl(source.source))
    return QueryError("a model from the hub takes no options");
  ASSIGN_OR_RETURN(ModelEntry model, library_.Choose(std::span(&source, 1)));
  model.name = name;
  Accept(model);
  if (std::error_code error; std::filesystem::is_regular_file(source.source, error)) {
    // Only running it tells whether it is what it is taken for.
    ASSIGN_OR_RETURN(const std::shared_ptr<Function> step, StepFor(model, library_));
    RETURN_IF_ERROR(step->Prepare());
  }
  return store_.catalog.Change("create model", [&](const Catalog& newest, CatalogEdit& edit) {
    if (create.if_not_exists && FindNamed(newest.models, name)) return absl::OkStatus();
    RETURN_IF_ERROR(check_name(newest));
    return PutModel(newest, model, edit);
  });
}

absl::Status FunctionCatalog::Execute(const statement::DropModel& drop) {
  return store_.catalog.Change("drop model", [&](const Catalog& newest, CatalogEdit& edit) {
    const ModelEntry* model = FindNamed(newest.models, drop.model.text);
    if (model) edit.Remove(model->id);
    if (model || drop.if_exists) return absl::OkStatus();
    return At(UnknownNameAmong("model", drop.model.text, newest.models), drop.model.position);
  });
}

absl::Status FunctionCatalog::Execute(const statement::SetModel& set) {
  if (!FindNamed(ModelBuiltins(), set.built_in.text)) {
    return At(UnknownNameAmong("built-in with a model called", set.built_in.text, ModelBuiltins()),
              set.built_in.position);
  }
  return store_.catalog.Change("set model", [&](const Catalog& newest, CatalogEdit& edit) {
    const ModelEntry* found = FindNamed(newest.models, set.model.text);
    if (!found)
      return At(UnknownNameAmong("model", set.model.text, newest.models), set.model.position);
    if (newest.functions.contains(set.built_in.text)) {
      return QueryError("a registered function stands in for ", set.built_in.text,
                        "; DROP FUNCTION removes it");
    }
    ModelEntry model = *found;
    model.name = set.built_in.text;
    return At(PutModel(newest, model, edit), set.model.position);
  });
}

}  // namespace viva
