#pragma once

#include <vector>

#include "sql/syntax.h"
#include "store/catalog_store.h"

// Which models can serve a function, and how accurate they are.

namespace viva {

// The declared accuracies, and the published ones of the catalog's models. They are sorted by
// function, and then with the least accurate first.
std::vector<AccuracyEntry> AccuraciesIn(const Catalog& catalog);

// Without an `accuracy`, this removes the declaration.
absl::Status DeclareAccuracy(CatalogStore& store, const Name& model_name, const Name& function_name,
                             std::optional<double> accuracy);

}  // namespace viva
