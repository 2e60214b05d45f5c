#include "sql/query_parser.h"

#include <memory>

namespace viva {

QueryNode QueryParser::ParseQuery() {
  QueryNode query;
  if (!Descend()) return query;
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
  if (tokens_.Accept("ORDER BY")) {
    do {
      query.order_by.push_back(ParseOrderItem());
    } while (tokens_.Accept(","));
  }
  const bool limit_first = tokens_.Accept("LIMIT");
  if (limit_first) query.limit = ParseCount("LIMIT");
  if (tokens_.Accept("OFFSET")) query.offset = ParseCount("OFFSET").value_or(0);
  if (!limit_first && tokens_.Accept("LIMIT")) query.limit = ParseCount("LIMIT");
  --depth_;
  return query;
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
  if (tokens_.Accept("(")) {
    query.from = QueryNode::From::kSubquery;
    query.subquery = std::make_shared<const QueryNode>(ParseQuery());
    query.depth = query.subquery->depth + 1;
    tokens_.Expect(")");
  } else {
    const bool videos = tokens_.Accept("videos (");
    query.from = videos ? QueryNode::From::kVideos : QueryNode::From::kTable;
    query.position = tokens_.Peek().position;
    query.table = videos && tokens_.Peek().kind == Token::Kind::kString
                      ? tokens_.Take().text
                      : tokens_.ExpectName("the name of a table").text;
    if (videos) tokens_.Expect(")");
  }
  query.alias = ParseAlias();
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
