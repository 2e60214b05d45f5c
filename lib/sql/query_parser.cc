#include "sql/query_parser.h"

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "core/values.h"

namespace viva {
namespace {

void AddSubquery(std::shared_ptr<const QueryNode> subquery, QueryNode& query) {
  query.from = QueryNode::From::kSubqueries;
  query.depth = std::max(query.depth, subquery->depth + 1);
  query.subqueries.push_back(std::move(subquery));
}

QueryNode Around(QueryNode subquery) {
  QueryNode query;
  AddSubquery(std::make_shared<const QueryNode>(std::move(subquery)), query);
  return query;
}

}  // namespace

QueryNode QueryParser::ParseQuery() {
  if (!Descend()) return {};
  const std::size_t outer_tables = common_tables_.size();
  if (tokens_.Accept("WITH")) ParseCommonTables();
  QueryNode query = ParseUnionOperand();
  const bool has_tail = tokens_.Sees("ORDER") || tokens_.Sees("LIMIT") || tokens_.Sees("OFFSET");
  if (tokens_.Sees("UNION ALL") ||
      (has_tail && (!query.order_by.empty() || query.limit || query.offset > 0))) {
    query = Around(std::move(query));
  }
  while (tokens_.Accept("UNION ALL"))
    AddSubquery(std::make_shared<const QueryNode>(ParseUnionOperand()), query);
  if (tokens_.Accept("ORDER BY")) {
    do {
      query.order_by.push_back(ParseOrderItem());
    } while (tokens_.Accept(","));
  }
  const bool limit_first = tokens_.Accept("LIMIT");
  if (limit_first) query.limit = ParseCount("LIMIT");
  if (tokens_.Accept("OFFSET")) query.offset = ParseCount("OFFSET").value_or(0);
  if (!limit_first && tokens_.Accept("LIMIT")) query.limit = ParseCount("LIMIT");
  if (query.depth > kMaxNesting) tokens_.Fail(TooDeep(), tokens_.Peek().position);
  common_tables_.resize(outer_tables);
  --depth_;
  return query;
}

void QueryParser::ParseCommonTables() {
  if (tokens_.Sees("RECURSIVE") && tokens_.SeesName(1)) tokens_.FailExpecting("a name");
  do {
    const Name name = tokens_.ExpectName("a name for the query");
    tokens_.Expect("AS (");
    auto query = std::make_shared<const QueryNode>(ParseQuery());
    common_tables_.emplace_back(name.text, std::move(query));
    tokens_.Expect(")");
  } while (tokens_.Accept(","));
}

QueryNode QueryParser::ParseUnionOperand() {
  if (!tokens_.Accept("(")) return ParseSelect();
  QueryNode query = ParseQuery();
  tokens_.Expect(")");
  return query;
}

QueryNode QueryParser::ParseSelect() {
  QueryNode query;
  tokens_.Expect("SELECT");
  query.distinct = !tokens_.Accept("ALL") && tokens_.Accept("DISTINCT");
  do {
    query.select.push_back(ParseSelectItem());
  } while (tokens_.Accept(",") && !tokens_.Sees("FROM"));
  if (tokens_.Accept("FROM")) ParseFrom(query);
  if (tokens_.Accept("WHERE")) query.where = ParseExpr();
  if (tokens_.Accept("GROUP BY")) {
    do {
      query.group_by.push_back(ParseExpr());
    } while (tokens_.Accept(","));
  }
  if (tokens_.Accept("HAVING")) query.having = ParseExpr();
  return query;
}

Expr QueryParser::ParseOver(const Expr& call) {
  Partition partition;
  if (tokens_.Accept("PARTITION BY")) {
    do {
      partition.by.emplace_back(ParseExpr());
    } while (tokens_.Accept(","));
  }
  if (tokens_.Accept("ORDER BY")) {
    do {
      partition.order_by.emplace_back(ParseOrderItem());
    } while (tokens_.Accept(","));
  }
  partition.rows = tokens_.Accept("ROWS");
  if (partition.rows || tokens_.Accept("RANGE")) {
    const bool between = tokens_.Accept("BETWEEN");
    partition.from = ParseFrameBound(true);
    if (between) {
      tokens_.Expect("AND");
      partition.to = ParseFrameBound(false);
    }
  }
  tokens_.Expect(")");
  ExprNode over = NodeOf(call.Over(partition));
  over.position = NodeOf(call).position;
  return MakeExpr(std::move(over));
}

std::optional<double> QueryParser::ParseFrameBound(bool is_start) {
  if (tokens_.Accept("CURRENT ROW")) return 0;
  if (tokens_.Accept("UNBOUNDED")) {
    tokens_.Expect(is_start ? "PRECEDING" : "FOLLOWING");
    return std::nullopt;
  }
  const int position = tokens_.Peek().position;
  const Value given =
      Conform(NodeOf(ParseExpr(Precedence::kSign)).value, Type::Double()).value_or(Value());
  if (given.is_null() || given.As<double>() < 0) {
    tokens_.Fail(QueryError("a frame's bound takes a constant number, 0 or more"), position);
    return 0;
  }
  if (tokens_.Accept("PRECEDING")) return -given.As<double>();
  tokens_.Expect("FOLLOWING");
  return given.As<double>();
}

Expr QueryParser::ParseSelectItem() {
  if (tokens_.Sees("*")) {
    return MakeExpr({.kind = ExprNode::Kind::kStar, .position = tokens_.Take().position});
  }
  const Expr item = ParseExpr();
  return item.As(ParseAlias());
}

Expr QueryParser::ParseOrderItem() {
  Expr key = ParseExpr();
  if (!tokens_.Accept("ASC") && tokens_.Accept("DESC")) key = key.Desc();
  if (!tokens_.Accept("NULLS LAST") && tokens_.Accept("NULLS FIRST")) key = key.NullsFirst();
  return key;
}

void QueryParser::ParseFrom(QueryNode& query) {
  const auto common = std::find_if(
      common_tables_.rbegin(), common_tables_.rend(),
      [&](const auto& table) { return absl::EqualsIgnoreCase(table.first, tokens_.Peek().text); });
  if (tokens_.Sees("(")) {
    AddSubquery(std::make_shared<const QueryNode>(ParseUnionOperand()), query);
  } else if (common != common_tables_.rend() && tokens_.SeesName() && !tokens_.Sees("(", 1)) {
    AddSubquery(common->second, query);
    query.alias = tokens_.Take().text;
  } else {
    const bool videos = tokens_.Accept("videos (");
    query.from = videos ? QueryNode::From::kVideos : QueryNode::From::kTable;
    query.position = tokens_.Peek().position;
    query.table = videos && tokens_.Peek().kind == Token::Kind::kString
                      ? tokens_.Take().text
                      : tokens_.ExpectName("the name of a table").text;
    if (videos) tokens_.Expect(")");
  }
  if (std::string alias = ParseAlias(); !alias.empty()) query.alias = std::move(alias);
  if (tokens_.Sees(",")) tokens_.Fail(OutsideSubset("a join"), tokens_.Peek().position);
}

std::string QueryParser::ParseAlias() {
  // After AS, even a reserved word is a name.
  if (tokens_.Accept("AS")) {
    if (tokens_.Peek().kind != Token::Kind::kWord) return tokens_.ExpectName("a name").text;
    return tokens_.Take().text;
  }
  return tokens_.SeesName() ? tokens_.Take().text : "";
}

std::optional<std::int64_t> QueryParser::ParseCount(std::string_view clause) {
  if (tokens_.Accept("ALL")) return std::nullopt;
  const int position = tokens_.Peek().position;
  const Expr count = ParseExpr();
  const ExprNode& node = NodeOf(count);
  if (node.kind == ExprNode::Kind::kLiteral) {
    if (node.value.is_null()) return std::nullopt;
    if (node.value.Is<std::int64_t>() && node.value.As<std::int64_t>() >= 0) {
      return node.value.As<std::int64_t>();
    }
  }
  tokens_.Fail(QueryError(clause, " takes a whole number, 0 or more"), position);
  return std::nullopt;
}

bool QueryParser::Descend() {
  // Printed SQL has a parenthesis and an operand for each level of an expression.
  if (++depth_ > 3 * kMaxNesting) tokens_.Fail(TooDeep(), tokens_.Peek().position);
  return tokens_.status().ok();
}

}  // namespace viva
