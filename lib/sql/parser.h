#pragma once

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "sql/statement.h"

namespace viva {

// Errors carry their place in the text; see location.h.
absl::StatusOr<Statement> ParseStatement(std::string_view sql,
                                         std::span<const Value> parameters = {});
absl::StatusOr<Expr> ParseExpression(std::string_view sql);

}  // namespace viva
