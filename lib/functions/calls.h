#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/gpu.h"
#include "core/registry.h"

// Calls of a Function: a model or a user's function, whose results are cached.

namespace viva {

// Matches a call's arguments to the function's parameters, by position, by name and by default.
absl::StatusOr<ExprPtr> BindCall(const std::shared_ptr<Function>& function, const CallSite& site);

// Checks a user's definition, and makes a Function of it.
absl::StatusOr<std::shared_ptr<Function>> MakeUserFunction(std::string name,
                                                           FunctionDefinition definition,
                                                           const Gpus& gpus);

// Stands for a function that the catalog knows but this process lacks: only the cache can answer.
std::shared_ptr<Function> MakeAbsentFunction(Signature signature);

// An expression that is NULL where `expr` is. An IMAGE is NULL if its frame cannot be decoded, so
// for an image this is a cached call.
ExprPtr NullIfUndecodable(const ExprPtr& expr);

}  // namespace viva
