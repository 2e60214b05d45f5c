#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "sql/syntax.h"

namespace viva {

// SQL that parses back to the same meaning. Fails where there is none: for a constant that SQL
// cannot spell, and past the limits on size and nesting.
absl::StatusOr<std::string> ToSql(const Expr& expr);
absl::StatusOr<std::string> ToSql(const Query& query);

// The name, in quotes if it needs them.
std::string Identifier(std::string_view name);

}  // namespace viva
