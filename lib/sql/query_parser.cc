#include "sql/query_parser.h"

#include "core/times.h"
#include "core/values.h"

namespace viva {
namespace {

void AddSubquery(QueryNode subquery, SourceNode& source) {
  source.kind = SourceNode::Kind::kSubqueries;
  source.subqueries.push_back(SharedNodeOf(MakeQuery(std::move(subquery))));
}

}  // namespace

bool QueryParser::SeesQuery(std::size_t ahead) const {
  return tokens_.Sees("SELECT", ahead) || tokens_.Sees("WITH", ahead) ||
         tokens_.Sees("VALUES (", ahead);
}

Query QueryParser::ParseQuery() {
  if (!Descend()) return MakeQuery({});
  const std::size_t outer_tables = common_tables_.size();
  if (tokens_.Accept("WITH")) ParseCommonTables();
  QueryNode query = ParseUnionOperand();
  const bool has_tail = tokens_.Sees("ORDER") || tokens_.Sees("LIMIT") || tokens_.Sees("OFFSET");
  if (tokens_.Sees("UNION ALL") || (has_tail && query.HasTail())) {
    SourceNode all;
    AddSubquery(std::move(query), all);
    while (tokens_.Accept("UNION ALL")) AddSubquery(ParseUnionOperand(), all);
    query = {.from = {std::move(all)}};
  }
  if (tokens_.Accept("ORDER BY"))
    tokens_.ForEachItem([&] { query.order_by.push_back(ParseOrderItem()); });
  const bool limit_first = tokens_.Accept("LIMIT");
  if (limit_first) query.limit = ParseCount("LIMIT");
  if (tokens_.Accept("OFFSET")) query.offset = ParseCount("OFFSET").value_or(0);
  if (!limit_first && tokens_.Accept("LIMIT")) query.limit = ParseCount("LIMIT");
  query.settings.Adopt(ParseSettings());
  Query made = MakeQuery(std::move(query));
  if (NodeOf(made).depth > kMaxNesting) tokens_.Fail(TooDeep(), tokens_.Peek().position);
  common_tables_.resize(outer_tables);
  --depth_;
  return made;
}

Query QueryParser::ParseNestedQuery() {
  tokens_.Expect("(");
  Query query = ParseQuery();
  tokens_.Expect(")");
  return query;
}

void QueryParser::ParseCommonTables() {
  if (tokens_.Sees("RECURSIVE") && tokens_.SeesName(1)) tokens_.FailExpecting("a name");
  do {
    SourceNode common{.kind = SourceNode::Kind::kSubqueries,
                      .alias = tokens_.ExpectName("a name for the query").text};
    if (tokens_.Sees("(")) {
      for (const Name& column : ParseColumnNames()) common.column_names.push_back(column.text);
    }
    tokens_.Expect("AS (");
    common.subqueries = {SharedNodeOf(ParseQuery())};
    common_tables_.push_back(std::move(common));
    tokens_.Expect(")");
  } while (tokens_.Accept(","));
}

QueryNode QueryParser::ParseUnionOperand() {
  if (tokens_.Sees("VALUES")) return {.from = {ParseValues()}};
  return tokens_.Sees("(") ? NodeOf(ParseNestedQuery()) : ParseSelect();
}

QueryNode QueryParser::ParseSelect() {
  QueryNode query;
  tokens_.Expect("SELECT");
  query.distinct = !tokens_.Accept("ALL") && tokens_.Accept("DISTINCT");
  do {
    query.select.push_back(ParseSelectItem());
  } while (tokens_.Accept(",") && !tokens_.Sees("FROM"));
  if (tokens_.Accept("FROM")) query.from = ParseFrom();
  if (tokens_.Accept("WHERE")) query.where = ParseExpr();
  if (tokens_.Accept("GROUP BY"))
    tokens_.ForEachItem([&] { query.group_by.push_back(ParseExpr()); });
  if (tokens_.Accept("HAVING")) query.having = ParseExpr();
  return query;
}

Expr QueryParser::ParseOver(const Expr& call) {
  Partition partition;
  if (tokens_.Accept("PARTITION BY"))
    tokens_.ForEachItem([&] { partition.by.emplace_back(ParseExpr()); });
  if (tokens_.Accept("ORDER BY"))
    tokens_.ForEachItem([&] { partition.order_by.emplace_back(ParseOrderItem()); });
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
  Value given = NodeOf(ParseExpr(Precedence::kSign)).value;
  if (given.Is<Interval>() && given.As<Interval>().months == 0)
    given = static_cast<double>(MicrosecondsIn(given.As<Interval>())) / kMicrosPerSecond;
  given = Conform(given, Type::Double()).value_or(Value());
  if (given.is_null() || given.As<double>() < 0) {
    tokens_.Fail(
        QueryError(
            "a frame's bound takes a constant, 0 or more: a number, or an interval without months"),
        position);
    return 0;
  }
  if (tokens_.Accept("PRECEDING")) return -given.As<double>();
  tokens_.Expect("FOLLOWING");
  return given.As<double>();
}

Expr QueryParser::ParseSelectItem() {
  if (tokens_.Sees("*")) return ParseArgument();
  if (tokens_.SeesName() && tokens_.Sees(". *", 1)) {
    const Name table = tokens_.ExpectName("a name");
    tokens_.Expect(". *");
    return MakeExpr(
        {.kind = ExprNode::Kind::kStar, .name = table.text, .position = table.position});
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
