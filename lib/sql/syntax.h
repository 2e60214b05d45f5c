#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/status.h"
#include "viva/expr.h"
#include "viva/hint.h"
#include "viva/query.h"
#include "viva/type.h"

namespace viva {

using internal::ExprNode;
using internal::MakeExpr;
using internal::MakeQuery;
using internal::Moment;
using internal::NodeOf;
using internal::QueryNode;
using internal::Settings;
using internal::SharedNodeOf;
using internal::SourceNode;

// A name, and its offset in the SQL text if there is one.
struct Name {
  std::string text;
  int position = -1;
};

// The keywords of the kinds of hint, in the order of Hint::Kind.
inline constexpr auto kHintKinds =
    std::to_array<std::string_view>({"SUPERSET", "EQUALS", "EXCLUDES", "PROXY", "STABLE"});

inline absl::Status TooDeep() {
  return QueryError("the query nests too deeply; the limit is ", kMaxNesting, " levels");
}

inline absl::Status MisplacedSettings() {
  return QueryError(
      "USING HINT and WITH hold for a whole statement, so they follow its outermost query");
}

inline absl::Status OutsideSubset(std::string_view what) {
  return QueryError(what,
                    " is outside VIVA's subset of SQL (see docs/sql.md). Select the columns "
                    "that you need, and hand the result to DuckDB or pandas through Arrow");
}

}  // namespace viva
