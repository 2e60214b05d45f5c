#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "core/status.h"
#include "viva/expr.h"
#include "viva/query.h"

namespace viva {

using internal::ExprNode;
using internal::MakeExpr;
using internal::MakeQuery;
using internal::NodeOf;
using internal::QueryNode;

// A name, and its offset in the SQL text if there is one.
struct Name {
  std::string text;
  int position = -1;
};

namespace statement {

struct Select {
  Query query;
};
struct Explain {
  Query query;
};
struct AddColumn {
  Name table;
  Name column;
  Expr expression;
  bool if_not_exists = false;
};
struct DropColumn {
  Name table;
  Name column;
  bool if_exists = false;
};
struct DropTable {
  Name table;
  bool if_exists = false;
};
struct CreateModel {
  Name model;
  std::string source;
  bool or_replace = false;
  bool if_not_exists = false;
};
struct DropModel {
  Name model;
  bool if_exists = false;
};
struct DropFunction {
  Name function;
  bool if_exists = false;
};
struct SetModel {
  Name built_in;
  Name model;
};
struct Describe {
  Name table;
  bool videos = false;
};
struct ShowTables {};
struct ShowModels {};

}  // namespace statement

using Statement =
    std::variant<statement::ShowTables, statement::Select, statement::Explain, statement::AddColumn,
                 statement::DropColumn, statement::DropTable, statement::CreateModel,
                 statement::DropModel, statement::DropFunction, statement::SetModel,
                 statement::Describe, statement::ShowModels>;

inline absl::Status TooDeep() {
  return QueryError("the query nests too deeply; the limit is ", kMaxNesting, " levels");
}

inline absl::Status OutsideSubset(std::string_view what) {
  return QueryError(what,
                    " is outside VIVA's subset of SQL (see docs/sql.md). Select the columns "
                    "that you need, and hand the result to DuckDB or pandas through Arrow");
}

}  // namespace viva
