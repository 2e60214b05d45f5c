// The expression half of QueryParser: a Pratt parser.

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "core/registry.h"
#include "core/times.h"
#include "core/values.h"
#include "sql/query_parser.h"

namespace viva {
namespace {

using internal::MakeSubquery;
using Kind = ExprNode::Kind;

struct Binary {
  std::string_view symbol;
  std::string_view name;
  Precedence precedence;
};

constexpr auto kBinaries = std::to_array<Binary>({
    {"=", "=", Precedence::kComparison},
    {"==", "=", Precedence::kComparison},
    {"!=", "!=", Precedence::kComparison},
    {"<>", "!=", Precedence::kComparison},
    {"<", "<", Precedence::kComparison},
    {"<=", "<=", Precedence::kComparison},
    {">", ">", Precedence::kComparison},
    {">=", ">=", Precedence::kComparison},
    {"||", "||", Precedence::kConcat},
    {"+", "+", Precedence::kSum},
    {"-", "-", Precedence::kSum},
    {"*", "*", Precedence::kProduct},
    {"/", "/", Precedence::kProduct},
    {"//", "//", Precedence::kProduct},
    {"%", "%", Precedence::kProduct},
});

Expr Operator(std::string_view name, std::vector<Expr> args, int position) {
  return MakeExpr({.kind = Kind::kOperator,
                   .name = std::string(name),
                   .args = std::move(args),
                   .position = position});
}

Expr Literal(Value value, int position) {
  return MakeExpr({.value = std::move(value), .position = position});
}

// A call that has a syntax of its own, which a user's function of that name must not change.
Expr BuiltinCall(std::string_view name, std::vector<Expr> args, int position) {
  return MakeExpr({.kind = Kind::kCall,
                   .name = absl::StrCat(kSystemPrefix, name),
                   .args = std::move(args),
                   .position = position});
}

}  // namespace

Expr QueryParser::ParseExpr(Precedence floor) {
  if (!Descend()) return Lit({});
  Expr left = ParsePrefix();
  while (const std::optional<Expr> longer = ParseInfix(left, floor)) {
    left = *longer;
    if (NodeOf(left).kind == Kind::kTooDeep) break;
  }
  if (NodeOf(left).kind == Kind::kTooDeep) tokens_.Fail(TooDeep(), tokens_.Peek().position);
  --depth_;
  return left;
}

Expr QueryParser::ParsePrefix() {
  const int position = tokens_.Peek().position;
  if (tokens_.Accept("NOT")) return Operator("NOT", {ParseExpr(Precedence::kNot)}, position);
  if (tokens_.Accept("+")) return ParseExpr(Precedence::kSign);
  if (!tokens_.Accept("-")) return ParsePrimary();
  // The sign is parsed with the number, since the least BIGINT cannot be negated.
  if (tokens_.Peek().kind == Token::Kind::kNumber && !tokens_.Sees("::", 1))
    return ParseNumber(true);
  return Operator("-", {ParseExpr(Precedence::kSign)}, position);
}

std::optional<Expr> QueryParser::ParseInfix(const Expr& left, Precedence floor) {
  const int position = tokens_.Peek().position;
  if (tokens_.Accept(".")) {
    const Name field = tokens_.Peek().kind == Token::Kind::kWord
                           ? Name{tokens_.Take().text, position + 1}
                           : tokens_.ExpectName("a name");
    return MakeExpr(
        {.kind = Kind::kField, .name = field.text, .args = {left}, .position = field.position});
  }
  if (tokens_.Sees("[")) return ParseSubscript(left);
  if (tokens_.Accept("::")) return ParseCast(left, "CAST", position);
  for (const Binary& binary : kBinaries) {
    if (floor < binary.precedence && tokens_.Accept(binary.symbol)) {
      return Operator(binary.name, {left, ParseExpr(binary.precedence)}, position);
    }
  }
  if (floor < Precedence::kOr && tokens_.Sees("OR")) return ParseChain("OR", Precedence::kOr, left);
  if (floor < Precedence::kAnd && tokens_.Sees("AND"))
    return ParseChain("AND", Precedence::kAnd, left);
  if (floor < Precedence::kIs && tokens_.Sees("IS")) return ParseIs(left);
  const std::size_t ahead = tokens_.Sees("NOT") ? 1 : 0;
  if (floor < Precedence::kMatch && (tokens_.Sees("BETWEEN", ahead) || tokens_.Sees("IN", ahead) ||
                                     tokens_.Sees("LIKE", ahead) || tokens_.Sees("ILIKE", ahead))) {
    const bool negated = tokens_.Accept("NOT");
    const Expr match = ParseMatch(left);
    return negated ? Operator("NOT", {match}, position) : match;
  }
  return std::nullopt;
}

Expr QueryParser::ParseChain(const std::string& word, Precedence precedence, const Expr& first) {
  const int position = tokens_.Peek().position;
  std::vector<Expr> operands = {first};
  while (tokens_.Accept(word)) operands.push_back(ParseExpr(precedence));
  return Operator(word, std::move(operands), position);
}

Expr QueryParser::ParseIs(const Expr& operand) {
  const int position = tokens_.Take().position;
  bool negated = tokens_.Accept("NOT");
  std::vector<Expr> args = {operand};
  if (tokens_.Accept("DISTINCT FROM")) {
    args.push_back(ParseExpr(Precedence::kIs));
  } else if (tokens_.Sees("TRUE") || tokens_.Sees("FALSE")) {
    args.push_back(ParsePrimary());
    negated = !negated;
  } else {
    tokens_.Expect("NULL");
  }
  const Expr test = Operator(args.size() == 1 ? "IS NULL" : "IS DISTINCT FROM", args, position);
  return negated ? Operator("NOT", {test}, position) : test;
}

Expr QueryParser::ParseMatch(const Expr& operand) {
  const int position = tokens_.Peek().position;
  std::vector<Expr> args = {operand};
  if (tokens_.Accept("BETWEEN")) {
    args.push_back(ParseExpr(Precedence::kMatch));
    tokens_.Expect("AND");
    args.push_back(ParseExpr(Precedence::kMatch));
    return Operator("BETWEEN", std::move(args), position);
  }
  if (const bool any_case = tokens_.Accept("ILIKE"); any_case || tokens_.Accept("LIKE")) {
    args.push_back(ParseExpr(Precedence::kMatch));
    if (tokens_.Accept("ESCAPE")) args.push_back(ParseExpr(Precedence::kMatch));
    return Operator(any_case ? "ILIKE" : "LIKE", std::move(args), position);
  }
  tokens_.Expect("IN");
  if (tokens_.Sees("(") && SeesQuery(1))
    return MakeSubquery("IN", {operand}, ParseNestedQuery(), position);
  if (!tokens_.Accept("("))
    return Operator("IN", {operand, ParseExpr(Precedence::kMatch)}, position);
  std::ranges::move(ParseListUntil(")"), std::back_inserter(args));
  return Operator("IN", std::move(args), position);
}

Expr QueryParser::ParsePrimary() {
  const Token& token = tokens_.Peek();
  const int position = token.position;
  if (token.kind == Token::Kind::kNumber) return ParseNumber(false);
  if (token.kind == Token::Kind::kParameter) return ParseParameter();
  if (token.kind == Token::Kind::kString) return Literal(tokens_.Take().text, position);
  if (tokens_.Accept("NULL")) return Literal({}, position);
  if (tokens_.Accept("TRUE")) return Literal(true, position);
  if (tokens_.Accept("FALSE")) return Literal(false, position);
  if (tokens_.Accept("[")) return BuiltinCall("list_value", ParseListUntil("]"), position);
  if (tokens_.Accept("EXISTS")) return MakeSubquery("EXISTS", {}, ParseNestedQuery(), position);
  if (tokens_.Sees("(") && SeesQuery(1)) return MakeSubquery("", {}, ParseNestedQuery(), position);
  if (tokens_.Accept("(")) {
    Expr inner = ParseExpr();
    tokens_.Expect(")");
    return inner;
  }
  if (tokens_.Sees("INTERVAL")) {
    const Token::Kind next = tokens_.Peek(1).kind;
    if (next == Token::Kind::kNumber || next == Token::Kind::kString ||
        next == Token::Kind::kParameter || tokens_.Sees("(", 1))
      return ParseInterval();
  }
  if (tokens_.Sees("EXTRACT (") && tokens_.Sees("FROM", 3)) {
    tokens_.Expect("EXTRACT (");
    const Expr part = Literal(tokens_.Take().text, position);
    tokens_.Expect("FROM");
    const Expr time = ParseExpr();
    tokens_.Expect(")");
    return BuiltinCall("date_part", {part, time}, position);
  }
  if (tokens_.Sees("CASE")) return ParseCase();
  if (tokens_.Sees("{")) return ParseStruct();
  if (const bool lenient = tokens_.Accept("TRY_CAST ("); lenient || tokens_.Accept("CAST (")) {
    const Expr operand = ParseExpr();
    tokens_.Expect("AS");
    Expr cast = ParseCast(operand, lenient ? "TRY_CAST" : "CAST", position);
    tokens_.Expect(")");
    return cast;
  }
  const bool names_function =
      tokens_.SeesName() || tokens_.Sees("LEFT") || tokens_.Sees("RIGHT") || tokens_.Sees("WINDOW");
  if (names_function && tokens_.Sees("(", 1)) return ParseCall();
  if (tokens_.Sees("(", 3) && tokens_.Accept("SYSTEM .")) return ParseCall(kSystemPrefix);
  if (token.kind == Token::Kind::kWord && tokens_.Peek(1).kind == Token::Kind::kString) {
    if (const std::optional<Type> type = ParseType(token.text)) return ParseTypedConstant(*type);
  }
  return MakeExpr({.kind = Kind::kColumn,
                   .name = tokens_.ExpectName("an expression").text,
                   .position = position});
}

Expr QueryParser::ParseTypedConstant(const Type& type) {
  const int position = tokens_.Take().position;
  const std::string& text = tokens_.Take().text;
  const absl::StatusOr<Value> value = ParseValue(text, type);
  if (!value.ok()) tokens_.Fail(value.status(), position);
  // A time without an offset stays local here, since only the binder knows the time zone.
  const std::optional<Value> as_written =
      type == Type::Timestamp() ? ParseTimestamp(absl::StripAsciiWhitespace(text)) : std::nullopt;
  return Literal(as_written.value_or(value.value_or(Value())), position);
}

Expr QueryParser::ParseInterval() {
  const auto unit_at = [&](std::size_t ahead) {
    const Token& word = tokens_.Peek(ahead);
    // A word of one or two letters is an alias, and no unit.
    return word.kind == Token::Kind::kWord && word.text.size() > 2 ? UnitNamed(word.text)
                                                                   : std::nullopt;
  };
  if (tokens_.Peek(1).kind == Token::Kind::kString && !unit_at(2))
    return ParseTypedConstant(Type::Interval());
  const int position = tokens_.Take().position;
  const Expr count = ParsePrimary();
  const std::optional<Interval> unit = unit_at(0);
  if (!unit) tokens_.FailExpecting("a unit such as SECOND, HOUR or DAY");
  tokens_.Take();
  // A constant is scaled at once, so that it can serve as a frame's bound.
  if (const auto number = ParseValue(NodeOf(count).value.ToString(), Type::Double());
      number.ok() && unit) {
    if (const auto scaled = Scale(*unit, number->As<double>())) return Literal(*scaled, position);
  }
  return Operator("*", {Literal(unit.value_or(Interval()), position), count}, position);
}

Expr QueryParser::ParseNumber(bool negative) {
  const Token& token = tokens_.Take();
  const std::string digits = (negative ? "-" : "") + absl::StrReplaceAll(token.text, {{"_", ""}});
  if (std::int64_t whole = 0; absl::SimpleAtoi(digits, &whole))
    return Literal(whole, token.position);
  return Literal(ParseValue(digits, Type::Double()).value_or(Value()), token.position);
}

Expr QueryParser::ParseParameter() {
  const Token& token = tokens_.Take();
  std::size_t number = parameters_used_ + 1;
  if (token.text != "?" && (!absl::SimpleAtoi(token.text.substr(1), &number) || number == 0)) {
    tokens_.Fail(QueryError("a parameter is written ?, or $1, $2, ..."), token.position);
  } else if (number > parameters_.size()) {
    tokens_.Fail(QueryError("parameter ", number, " has no value; ", parameters_.size(), " given"),
                 token.position);
  }
  if (!tokens_.status().ok()) return Lit({});
  parameters_used_ = std::max(parameters_used_, number);
  return Literal(parameters_[number - 1], token.position);
}

Expr QueryParser::ParseCall(std::string_view prefix) {
  const Token& name = tokens_.Take();
  ExprNode call{
      .kind = Kind::kCall, .name = absl::StrCat(prefix, name.text), .position = name.position};
  tokens_.Expect("(");
  call.distinct = tokens_.Accept("DISTINCT");
  if (!tokens_.Sees(")")) tokens_.ForEachItem([&] { call.args.push_back(ParseArgument()); });
  tokens_.Expect(")");
  Expr result = MakeExpr(std::move(call));
  if (tokens_.Accept("FILTER (")) {
    tokens_.Accept("WHERE");
    result = Operator("FILTER", {result, ParseExpr()}, name.position);
    tokens_.Expect(")");
  }
  return tokens_.Accept("OVER (") ? ParseOver(result) : result;
}

Expr QueryParser::ParseCase() {
  const int position = tokens_.Take().position;
  const std::optional<Expr> subject =
      tokens_.Sees("WHEN") ? std::nullopt : std::optional(ParseExpr());
  std::vector<Expr> args;
  do {
    const int when = tokens_.Peek().position;
    tokens_.Expect("WHEN");
    args.push_back(subject ? Operator("=", {*subject, ParseExpr()}, when) : ParseExpr());
    tokens_.Expect("THEN");
    args.push_back(ParseExpr());
  } while (tokens_.Sees("WHEN"));
  args.push_back(tokens_.Accept("ELSE") ? ParseExpr() : Lit({}));
  tokens_.Expect("END");
  return Operator("CASE", std::move(args), position);
}

Name QueryParser::ParseTypeName() {
  Name type = tokens_.ExpectName("a type");
  // As in DuckDB, the length of VARCHAR(8) means nothing.
  if (ParseType(type.text) == Type::Text() && tokens_.Accept("(")) ParseListUntil(")");
  while (tokens_.Accept("[ ]")) type.text += "[]";
  return type;
}

Expr QueryParser::ParseCast(const Expr& operand, std::string_view name, int position) {
  const Name type = ParseTypeName();
  return Operator(name, {operand, Literal(type.text, type.position)}, position);
}

Expr QueryParser::ParseStruct() {
  const int position = tokens_.Take().position;
  std::vector<Expr> args;
  do {
    args.emplace_back(ParseNameOrString("the name of a field"));
    tokens_.Expect(":");
    args.push_back(ParseExpr());
  } while (tokens_.Accept(",") && !tokens_.Sees("}"));
  tokens_.Expect("}");
  return Operator("STRUCT", std::move(args), position);
}

Expr QueryParser::ParseSubscript(const Expr& list) {
  const int position = tokens_.Take().position;
  std::vector<Expr> args = {list, tokens_.Sees(":") ? Lit(1) : ParseExpr()};
  if (tokens_.Accept(":")) args.push_back(tokens_.Sees("]") ? Lit(-1) : ParseExpr());
  tokens_.Expect("]");
  if (args.size() == 2) return Operator("[]", std::move(args), position);
  return BuiltinCall("list_slice", std::move(args), position);
}

Expr QueryParser::ParseArgument() {
  if (tokens_.Sees("*"))
    return MakeExpr({.kind = Kind::kStar, .position = tokens_.Take().position});
  if (const int position = tokens_.Peek().position; tokens_.Accept("LAMBDA")) {
    const Expr parameter = Col(tokens_.ExpectName("a name for the element").text);
    tokens_.Expect(":");
    return Operator("LAMBDA", {parameter, ParseExpr()}, position);
  }
  if (!tokens_.SeesName() || !(tokens_.Sees("=>", 1) || tokens_.Sees(":=", 1))) return ParseExpr();
  const std::string name = tokens_.Take().text;
  tokens_.Take();
  return ParseExpr().Named(name);
}

std::vector<Expr> QueryParser::ParseListUntil(std::string_view close) {
  std::vector<Expr> items;
  while (!tokens_.Sees(close)) {
    items.push_back(ParseExpr());
    if (!tokens_.Accept(",")) break;
  }
  tokens_.Expect(close);
  return items;
}

}  // namespace viva
