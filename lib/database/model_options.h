#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "plan/binder.h"

namespace viva {

// What follows WITH in CREATE MODEL, as ModelSource holds it. A file of labels is read now, so that
// the model does not change with it.
absl::StatusOr<std::string> BindModelOptions(std::span<const Expr> options,
                                             const Vocabulary& vocabulary);

}  // namespace viva
