#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/registry.h"
#include "functions/model_library.h"

namespace viva {

// A built-in that some model serves.
struct ModelBuiltin {
  std::string name;
  std::string task;
  std::vector<ModelSource> defaults;  // Best first.
};

const std::vector<ModelBuiltin>& ModelBuiltins();

// Binds `name(image [, min_score => x])`: one cached call, and a cheap filter on what it kept.
absl::StatusOr<TermPtr> BindModel(const ModelEntry& model,
                                  const std::shared_ptr<Function>& function, const CallSite& site);

}  // namespace viva
