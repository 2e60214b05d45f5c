#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "sql/statement.h"

namespace viva {

// A script has at least one statement. Errors carry their place in the text; see location.h.
absl::StatusOr<std::vector<Statement>> ParseScript(std::string_view sql,
                                                   std::span<const Value> parameters = {});
absl::StatusOr<Expr> ParseExpression(std::string_view sql);

}  // namespace viva
