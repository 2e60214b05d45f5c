#include "optimizer/accuracy.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "functions/models/models.h"
#include "sql/location.h"

namespace viva {
namespace {

struct Published {
  std::string_view function;
  double accuracy;
};

// As their authors report: average precision on COCO, and top-1 accuracy on ImageNet.
const std::map<std::string_view, Published> kPublished = {
    {"hf://ustc-community/dfine-nano-coco", {"object_detection", 0.428}},
    {"hf://facebook/detr-resnet-50", {"object_detection", 0.42}},
    {"hf://timm/resnet18.a1_in1k", {"image_classification", 0.715}},
    {"hf://timm/resnet50.a1_in1k", {"image_classification", 0.804}},
};

const AccuracyEntry* Find(const std::vector<AccuracyEntry>& entries, std::string_view function,
                          std::string_view model) {
  const auto found = std::ranges::find_if(entries, [&](const AccuracyEntry& entry) {
    return absl::EqualsIgnoreCase(entry.function, function) &&
           absl::EqualsIgnoreCase(entry.model, model);
  });
  return found == entries.end() ? nullptr : &*found;
}

// The functions that have a cost: models, the built-ins that they serve, and users' functions.
std::vector<std::string> CostlyFunctions(const Catalog& catalog) {
  std::vector<std::string> names;
  for (const ModelBuiltin& builtin : ModelBuiltins()) names.push_back(builtin.name);
  for (const ModelEntry& model : catalog.models) names.push_back(model.name);
  for (const auto& [name, entry] : catalog.functions) names.push_back(name);
  return names;
}

absl::StatusOr<std::string> Spelling(const std::vector<std::string>& known, const Name& name) {
  for (const std::string& candidate : known) {
    if (absl::EqualsIgnoreCase(candidate, name.text)) return candidate;
  }
  return At(UnknownName("model or registered function", name.text, known), name.position);
}

}  // namespace

std::vector<AccuracyEntry> AccuraciesIn(const Catalog& catalog) {
  const std::vector<std::string> known = CostlyFunctions(catalog);
  std::vector<AccuracyEntry> all = catalog.accuracies;
  std::erase_if(all,
                [&](const AccuracyEntry& entry) { return !Spelling(known, {entry.model}).ok(); });
  for (const ModelEntry& model : catalog.models) {
    const auto published = kPublished.find(model.source);
    if (published == kPublished.end() || catalog.functions.contains(model.name)) continue;
    const auto [function, accuracy] = published->second;
    if (!Find(all, function, model.name))
      all.push_back({0, std::string(function), model.name, accuracy});
  }
  std::ranges::stable_sort(
      all, {}, [](const AccuracyEntry& entry) { return std::tie(entry.function, entry.accuracy); });
  return all;
}

absl::Status DeclareAccuracy(CatalogStore& store, const Name& model_name, const Name& function_name,
                             std::optional<double> accuracy) {
  if (accuracy && !(*accuracy >= 0 && *accuracy <= 1))
    return QueryError("an accuracy lies between 0 and 1, not at ", *accuracy);
  return store.Change(
      "set accuracy", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        const AccuracyEntry* old = Find(catalog.accuracies, function_name.text, model_name.text);
        if (!accuracy && old) edit.Remove(old->id);
        if (!accuracy)
          return old ? absl::OkStatus()
                     : QueryError("no accuracy of ", model_name.text, " is declared for ",
                                  function_name.text);
        const std::vector<std::string> known = CostlyFunctions(catalog);
        ASSIGN_OR_RETURN(const std::string model, Spelling(known, model_name));
        ASSIGN_OR_RETURN(const std::string function, Spelling(known, function_name));
        edit.Put(ToEntry(AccuracyEntry{old ? old->id : 0, function, model, *accuracy}));
        return absl::OkStatus();
      });
}

}  // namespace viva
