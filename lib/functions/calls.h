#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "core/gpu.h"
#include "core/registry.h"

// Functions whose results are cached.

namespace viva {

// Fits a call's arguments to the function's parameters, by place, by name and by default.
absl::StatusOr<TermPtr> BindCall(const std::shared_ptr<Function>& function, const CallSite& site);

// Checks a user's definition, and makes a Function of it.
absl::StatusOr<std::shared_ptr<Function>> MakeUserFunction(std::string name,
                                                           FunctionDefinition definition,
                                                           const Gpus& gpus);

// Stands for a function that the catalog knows but this process lacks: only the cache can answer.
std::shared_ptr<Function> MakeAbsentFunction(Signature signature);

// A term that is NULL where `term` is. Whether an IMAGE is NULL takes decoding to tell.
TermPtr NullIfUndecodable(const TermPtr& term);

}  // namespace viva
