#include "plan/bound_select.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "plan/columns.h"
#include "sql/location.h"
#include "sql/printer.h"

namespace viva {
namespace {

using ExprKind = ExprNode::Kind;
using Output = BoundSelect::Output;

absl::Status TooManyColumns() {
  return QueryError("a clause has too many items; the limit is ", kMaxColumns);
}

// An output without an alias is named as DuckDB would name it.
std::string NameOf(const Expr& item, const BoundExpr& expr) {
  const ExprNode& node = NodeOf(item);
  if (!node.alias.empty()) return node.alias;
  if (expr.kind == BoundExpr::Kind::kTimeWindow) return expr.name;
  if (node.kind == ExprKind::kColumn || node.kind == ExprKind::kField) {
    return expr.is_input() && absl::EqualsIgnoreCase(expr.name, node.name) ? expr.name : node.name;
  }
  if (expr.kind == BoundExpr::Kind::kAggregate && expr.args.empty()) return "count_star()";
  const absl::StatusOr<std::string> sql = ToSql(item);
  // EXTRACT is written as a call of the built-in date_part.
  return sql.ok() ? absl::StrReplaceAll(*sql, {{"system.date_part(", "date_part("}})
                  : ToString(expr);
}

// The output that a key of GROUP BY or ORDER BY refers to, by number or by name; or null.
absl::StatusOr<const Output*> FindOutput(const Expr& key, const std::vector<Output>& outputs) {
  const ExprNode& node = NodeOf(key);
  if (node.kind == ExprKind::kColumn) return FindNamed(outputs, node.name);
  if (node.kind != ExprKind::kLiteral || !node.value.Is<std::int64_t>()) return nullptr;
  const std::int64_t number = node.value.As<std::int64_t>();
  if (number >= 1 && number <= std::ssize(outputs)) return &outputs[number - 1];
  return At(
      QueryError("there is no column ", number, " in the select list, which has ", outputs.size()),
      node.position);
}

absl::Status CheckPlain(const BoundExpr& expr, const Expr& written) {
  if (!expr.has_over_or_unnest) return absl::OkStatus();
  return At(QueryError(
                "OVER and unnest come after WHERE, GROUP BY and HAVING; select them in a subquery"),
            NodeOf(written).position);
}

// In GROUP BY a column comes before an output of the same name, and in ORDER BY after it.
absl::StatusOr<ExprPtr> BindKey(const Expr& key, const std::vector<Output>& outputs,
                                bool columns_first, Binder& binder) {
  const ExprNode& node = NodeOf(key);
  ASSIGN_OR_RETURN(const Output* output, FindOutput(key, outputs));
  if (output &&
      !(columns_first && node.kind == ExprKind::kColumn && binder.scope().HasColumn(node.name)))
    return output->expr;
  if (node.kind == ExprKind::kLiteral && node.value.Is<std::string>()) {
    return At(QueryError("this key is constant text; a column's name takes double quotes, or none"),
              node.position);
  }
  return binder.Bind(key);
}

}  // namespace

std::vector<BoundSelect::Clause*> BoundSelect::AfterGrouping() {
  std::vector<Clause*> clauses;
  for (Clause& output : outputs) clauses.push_back(&output);
  if (having.expr) clauses.push_back(&having);
  for (Clause& key : order_by) clauses.push_back(&key);
  return clauses;
}

absl::StatusOr<BoundSelect> BindSelect(const QueryNode& query, Binder& binder) {
  if (query.limit.value_or(0) < 0 || query.offset < 0)
    return QueryError("LIMIT and OFFSET cannot be negative");
  if (std::max({query.select.size(), query.group_by.size(), query.order_by.size()}) > kMaxColumns)
    return TooManyColumns();

  BoundSelect select{.distinct = query.distinct,
                     .limit = {query.limit, query.offset},
                     .bind_context = &binder.bind_context()};
  for (const Expr& item : query.select.empty() ? std::vector{Star()} : query.select) {
    const int position = NodeOf(item).position;
    if (NodeOf(item).kind != ExprKind::kStar) {
      ASSIGN_OR_RETURN(const ExprPtr expr, binder.Bind(item));
      select.outputs.push_back({{expr, position}, NameOf(item, *expr)});
      continue;
    }
    const absl::StatusOr<ExprList> columns = binder.scope().Star(NodeOf(item).name);
    RETURN_IF_ERROR(At(columns.status(), position));
    for (const ExprPtr& column : *columns)
      select.outputs.push_back({{column, position}, column->name});
    if (select.outputs.size() > kMaxColumns) return TooManyColumns();
  }

  if (query.where) {
    ASSIGN_OR_RETURN(select.filter, binder.BindCondition(*query.where));
    RETURN_IF_ERROR(CheckPlain(*select.filter, *query.where));
    if (select.filter->has_aggregate) {
      return At(QueryError("WHERE tests single rows; aggregates and time_window go in HAVING"),
                NodeOf(*query.where).position);
    }
  }
  for (const Expr& key : query.group_by) {
    ASSIGN_OR_RETURN(const ExprPtr expr, BindKey(key, select.outputs, true, binder));
    if (expr->has_aggregate && expr->kind != BoundExpr::Kind::kTimeWindow) {
      return At(QueryError("GROUP BY cannot hold an aggregate"), NodeOf(key).position);
    }
    RETURN_IF_ERROR(CheckPlain(*expr, key));
    Intern(select.group_by, expr);
  }
  if (query.having) {
    select.having.position = NodeOf(*query.having).position;
    ASSIGN_OR_RETURN(select.having.expr, binder.BindCondition(*query.having));
    RETURN_IF_ERROR(CheckPlain(*select.having.expr, *query.having));
  }
  for (const Expr& key : query.order_by) {
    const ExprNode& node = NodeOf(key);
    ASSIGN_OR_RETURN(const ExprPtr expr, BindKey(key, select.outputs, false, binder));
    select.order_by.push_back({{expr, node.position}, node.descending, node.nulls_first});
  }
  return select;
}

}  // namespace viva
