// Result::grouping. It goes by the query's text, since a plan keeps no trace of what is a time.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/match.h"
#include "core/names.h"
#include "engine/result_data.h"
#include "sql/printer.h"

namespace viva {
namespace {

struct GroupedColumn {
  std::string name;  // Empty if the query gives it none.
  Grouping::Role role = Grouping::Role::kValue;
};

using GroupedColumns = std::vector<GroupedColumn>;

// The name of the column that the expression is, with or without its table's, or "".
std::string BareColumnName(const Expr& expr) {
  const ExprNode& node = NodeOf(expr);
  const bool is_column =
      node.kind == ExprNode::Kind::kColumn || node.kind == ExprNode::Kind::kField;
  return is_column ? node.name : "";
}

std::string ShownName(const Expr& item) {
  return NodeOf(item).alias.empty() ? BareColumnName(item) : NodeOf(item).alias;
}

// Whether the expression reads a row's time, also by way of a subquery of `query`.
bool ReadsRowTime(const Expr& expr, const QueryNode& query) {
  const std::string name = BareColumnName(expr);
  const auto is_named = [&](std::string_view other) { return absl::EqualsIgnoreCase(name, other); };
  if (std::ranges::any_of(
          std::array{"time", "timestamp", "time_window", "frame_number", "recorded_at"}, is_named))
    return true;
  for (const SourceNode& source : query.from) {
    if (name.empty() || source.kind != SourceNode::Kind::kSubqueries) continue;
    const QueryNode& inner = *source.subqueries[0];
    const auto item = std::ranges::find_if(inner.select, is_named, ShownName);
    if (item != inner.select.end()) return ReadsRowTime(*item, inner);
  }
  return std::ranges::any_of(NodeOf(expr).args,
                             [&](const Expr& arg) { return ReadsRowTime(arg, query); });
}

bool IsGroupKey(const Expr& item, std::size_t position, const Expr& key) {
  if (NodeOf(key).kind == ExprNode::Kind::kLiteral) return NodeOf(key).value == Value(position);
  const std::string name = ShownName(key);
  if (!name.empty() && (absl::EqualsIgnoreCase(name, ShownName(item)) ||
                        absl::EqualsIgnoreCase(name, BareColumnName(item))))
    return true;
  const absl::StatusOr<std::string> sql = ToSql(key.As(""));
  return sql.ok() && absl::EqualsIgnoreCase(*sql, ToSql(item.As("")).value_or(""));
}

GroupedColumns ColumnsOfGroups(const QueryNode& query) {
  GroupedColumns columns;
  for (const Expr& item : query.select) {
    GroupedColumn& column = columns.emplace_back(ShownName(item));
    const auto is_it = [&](const Expr& key) { return IsGroupKey(item, columns.size(), key); };
    if (std::ranges::any_of(query.group_by, is_it))
      column.role = ReadsRowTime(item, query) ? Grouping::Role::kTime : Grouping::Role::kKey;
  }
  return columns;
}

// Empty unless the query groups its rows, or passes on those of a subquery that does.
GroupedColumns GroupedColumnsOf(const QueryNode& query, bool& omits_groups) {
  omits_groups |= query.limit || query.offset > 0 || query.having;
  if (!query.group_by.empty()) return ColumnsOfGroups(query);
  if (query.from.size() != 1 || query.from[0].kind != SourceNode::Kind::kSubqueries) return {};
  omits_groups |= query.where.has_value();
  GroupedColumns inner = GroupedColumnsOf(*query.from[0].subqueries[0], omits_groups);
  if (inner.empty() || query.select.empty()) return inner;
  GroupedColumns columns;
  for (const Expr& item : query.select) {
    const std::string name = BareColumnName(item);
    const GroupedColumn* passed = name.empty() ? nullptr : FindNamed(inner, name);
    if (NodeOf(item).kind == ExprNode::Kind::kStar) {
      columns.insert(columns.end(), inner.begin(), inner.end());
    } else {
      columns.push_back({ShownName(item), passed ? passed->role : Grouping::Role::kValue});
    }
  }
  return columns;
}

}  // namespace

std::optional<Grouping> Result::grouping() const {
  if (!data_->query) return std::nullopt;
  Grouping grouping;
  QueryNode query = NodeOf(*data_->query);
  if (std::cmp_greater(query.limit.value_or(0), size()))
    query.limit.reset();  // It was not reached.
  const GroupedColumns selected = GroupedColumnsOf(query, grouping.omits_groups);
  if (selected.empty()) return std::nullopt;
  const std::vector<Field>& all = columns();
  for (const GroupedColumn& column : selected) {
    const std::size_t i = grouping.roles.size();
    grouping.roles.push_back(column.role);
    // An estimate is followed by its bounds, which the query does not select.
    if (all.size() > selected.size() && i + 2 < all.size() &&
        all[i + 1].name == all[i].name + "_low")
      grouping.roles.insert(grouping.roles.end(), 2, Grouping::Role::kValue);
  }
  if (grouping.roles.size() != all.size()) return std::nullopt;
  return grouping;
}

}  // namespace viva
