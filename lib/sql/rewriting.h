#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "sql/statement.h"

namespace viva {

// Each changes a part in place, and returns whether it did. Either may be left out.
struct Rewriter {
  std::function<absl::StatusOr<bool>(QueryNode& query)> query;
  std::function<bool(ExprNode& expr)> expr;
};

// Applies them to every part of the query, children first. A part that is shared is visited once,
// and one that nothing changes is kept as it is.
absl::StatusOr<Query> Rewrite(const Query& query, const Rewriter& rewriter);

}  // namespace viva
