#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "sql/syntax.h"

namespace viva {

// Callbacks that change a node of the syntax tree in place, and return whether they did. Either may
// be left out.
struct Rewriter {
  std::function<absl::StatusOr<bool>(QueryNode& query)> query;
  std::function<bool(ExprNode& expr)> expr;
};

// Applies the callbacks to every node of the query, children first. A shared node is visited once,
// and an unchanged one is reused.
absl::StatusOr<Query> Rewrite(const Query& query, const Rewriter& rewriter);

}  // namespace viva
