#pragma once

#include <span>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "sql/query_parser.h"

namespace viva {

// Runs `parse` on the text's tokens, and checks that it used every parameter. Errors carry their
// position in the text; see location.h.
absl::Status ParseAll(std::string_view sql, std::span<const Value> parameters,
                      absl::FunctionRef<void(TokenStream&, QueryParser&)> parse);

// Parses text that is one SELECT, and no other statement.
absl::StatusOr<Query> ParseSelect(std::string_view sql, std::span<const Value> parameters = {});
absl::StatusOr<Expr> ParseExpression(std::string_view sql);

}  // namespace viva
