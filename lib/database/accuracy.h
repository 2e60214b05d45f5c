#pragma once

#include <string>
#include <vector>

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// Which models can serve a function, and how accurate they are.

namespace viva {

// Those declared, and those of the catalog's models whose accuracy is published. By function, and
// then the least accurate first.
std::vector<AccuracyEntry> AccuraciesIn(const Catalog& catalog);

absl::Status SetAccuracy(Session& session, const statement::SetAccuracy& set);
absl::StatusOr<Result> ShowAccuracy(Session& session);

}  // namespace viva
