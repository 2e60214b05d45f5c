#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "viva/value.h"

namespace viva {

// How deeply expressions, subqueries and joins may nest. More is refused when it is run.
inline constexpr int kMaxNesting = 200;

class Expr;
class Query;
struct Partition;

namespace internal {

struct QueryNode;

// Not part of the API.
struct ExprNode {
  enum class Kind : std::uint8_t {
    kLiteral,
    kColumn,
    kStar,
    kField,
    kOperator,
    kCall,
    kSubquery,
    kTooDeep
  };

  Kind kind = Kind::kLiteral;
  // The name of the column, field or function; a star's table; an operator's SQL spelling; and for
  // a subquery, IN, EXISTS or none.
  std::string name;
  std::vector<Expr> args;
  Value value;
  std::shared_ptr<const QueryNode> subquery;
  bool distinct = false;

  // What the enclosing clause or call says about this expression.
  std::string alias;
  std::string argument_name;
  bool descending = false;
  bool nulls_first = false;

  int position = -1;  // Offset in the SQL text, if there is one.
  int depth = 1;
};

inline Expr MakeExpr(ExprNode node);
inline Expr MakeOperator(std::string name, std::vector<Expr> args);
inline const ExprNode& NodeOf(const Expr& expr);

}  // namespace internal

// A SQL expression. Immutable and cheap to copy. Names are checked when the query runs.
//
//   Col("objects") == "bus" && Col("time").Between(60, 120)
class Expr {
 public:
  // A C++ value is a literal; a string is text, never a column or SQL.
  template <std::convertible_to<Value> T>
  Expr(T literal)  // NOLINT(google-explicit-constructor)
      : Expr(internal::MakeExpr({.value = Value(std::move(literal))})) {}

  Expr In(std::vector<Expr> candidates) const {
    candidates.insert(candidates.begin(), *this);
    return Operator("IN", std::move(candidates));
  }
  // Whether it is among the values of a query of one column. See Exists.
  Expr In(const Query& query) const;
  Expr Between(const Expr& low, const Expr& high) const {
    return Operator("BETWEEN", {*this, low, high});
  }
  Expr Like(const Expr& pattern) const { return Operator("LIKE", {*this, pattern}); }
  Expr Like(const Expr& pattern, const Expr& escape) const {
    return Operator("LIKE", {*this, pattern, escape});
  }
  Expr ILike(const Expr& pattern) const { return Operator("ILIKE", {*this, pattern}); }
  Expr ILike(const Expr& pattern, const Expr& escape) const {
    return Operator("ILIKE", {*this, pattern, escape});
  }
  Expr IsNull() const { return Operator("IS NULL", {*this}); }
  Expr IsNotNull() const { return !IsNull(); }
  // Like `!=`, but NULL counts as a value. `x IS TRUE` is `!x.IsDistinctFrom(true)`.
  Expr IsDistinctFrom(const Expr& other) const {
    return Operator("IS DISTINCT FROM", {*this, other});
  }
  // SQL's `//` and `||`.
  Expr IntegerDivide(const Expr& divisor) const { return Operator("//", {*this, divisor}); }
  Expr Concat(const Expr& other) const { return Operator("||", {*this, other}); }
  // A member of a struct, a detection or a window.
  Expr Field(std::string name) const {
    return internal::MakeExpr({.kind = Kind::kField, .name = std::move(name), .args = {*this}});
  }
  // An element of a list, counted from 1 as in SQL; from the end if negative.
  Expr At(const Expr& index) const { return Operator("[]", {*this, index}); }

  // `type` is spelt as in SQL. TryCast gives NULL where Cast fails.
  Expr Cast(std::string type) const { return Operator("CAST", {*this, std::move(type)}); }
  Expr TryCast(std::string type) const { return Operator("TRY_CAST", {*this, std::move(type)}); }

  // On an aggregate: take only the rows that meet the condition.
  Expr Filter(const Expr& condition) const { return Operator("FILTER", {*this, condition}); }
  // On an aggregate, or on row_number, rank, dense_rank, lag or lead.
  Expr Over(const Partition& partition) const;
  // On an aggregate, before Filter and Over: count each value once.
  Expr Distinct() const { return With(&Node::distinct, true); }
  // In Select: the name of the result's column.
  Expr As(std::string alias) const { return With(&Node::alias, std::move(alias)); }
  // In Call: pass this as `name => value`.
  Expr Named(std::string name) const { return With(&Node::argument_name, std::move(name)); }
  // In OrderBy. The default is ascending, and NULLs come last in either direction.
  Expr Desc() const { return With(&Node::descending, true); }
  Expr NullsFirst() const { return With(&Node::nulls_first, true); }

  friend Expr operator==(const Expr& a, const Expr& b) { return Operator("=", {a, b}); }
  friend Expr operator!=(const Expr& a, const Expr& b) { return Operator("!=", {a, b}); }
  friend Expr operator<(const Expr& a, const Expr& b) { return Operator("<", {a, b}); }
  friend Expr operator<=(const Expr& a, const Expr& b) { return Operator("<=", {a, b}); }
  friend Expr operator>(const Expr& a, const Expr& b) { return Operator(">", {a, b}); }
  friend Expr operator>=(const Expr& a, const Expr& b) { return Operator(">=", {a, b}); }
  friend Expr operator+(const Expr& a, const Expr& b) { return Operator("+", {a, b}); }
  friend Expr operator-(const Expr& a, const Expr& b) { return Operator("-", {a, b}); }
  friend Expr operator*(const Expr& a, const Expr& b) { return Operator("*", {a, b}); }
  friend Expr operator/(const Expr& a, const Expr& b) { return Operator("/", {a, b}); }
  friend Expr operator%(const Expr& a, const Expr& b) { return Operator("%", {a, b}); }
  friend Expr operator&&(const Expr& a, const Expr& b) { return Chain("AND", a, b); }
  friend Expr operator||(const Expr& a, const Expr& b) { return Chain("OR", a, b); }
  Expr operator!() const { return Operator("NOT", {*this}); }
  Expr operator-() const { return Operator("-", {*this}); }

 private:
  using Node = internal::ExprNode;
  using Kind = Node::Kind;
  friend Expr internal::MakeExpr(Node node);
  friend const Node& internal::NodeOf(const Expr& expr);

  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  static Expr Operator(std::string name, std::vector<Expr> args) {
    return internal::MakeOperator(std::move(name), std::move(args));
  }

  // Keeps `a && b && c` flat, so that a chain built in a loop does not count as nesting.
  static Expr Chain(std::string name, const Expr& a, const Expr& b) {
    const bool extends = a.node_->kind == Kind::kOperator && a.node_->name == name;
    std::vector<Expr> args = extends ? a.node_->args : std::vector<Expr>{a};
    args.push_back(b);
    return Operator(std::move(name), std::move(args));
  }

  template <typename T>
  Expr With(T Node::* member, T value) const {
    Node copy = *node_;
    copy.*member = std::move(value);
    return internal::MakeExpr(std::move(copy));
  }

  std::shared_ptr<const Node> node_;
};

inline Expr internal::MakeExpr(ExprNode node) {
  for (const Expr& arg : node.args) node.depth = std::max(node.depth, arg.node_->depth + 1);
  // Dropping the subtree bounds every recursion over an Expr, its destructor's included.
  if (node.depth > kMaxNesting) node = {.kind = ExprNode::Kind::kTooDeep, .depth = kMaxNesting + 1};
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

inline Expr internal::MakeOperator(std::string name, std::vector<Expr> args) {
  return MakeExpr(
      {.kind = ExprNode::Kind::kOperator, .name = std::move(name), .args = std::move(args)});
}

inline const internal::ExprNode& internal::NodeOf(const Expr& expr) { return *expr.node_; }

// A column, by its name in any letter case.
inline Expr Col(std::string name) {
  return internal::MakeExpr({.kind = internal::ExprNode::Kind::kColumn, .name = std::move(name)});
}

// `table.column`, where the table goes by its alias if it has one.
inline Expr Col(std::string table, std::string column) {
  return Col(std::move(table)).Field(std::move(column));
}

// A constant. `Lit({})` is NULL.
inline Expr Lit(Value value) { return value; }

// The `*` of `SELECT *` and `count(*)`, or `table.*`.
inline Expr Star(std::string table = "") {
  return internal::MakeExpr({.kind = internal::ExprNode::Kind::kStar, .name = std::move(table)});
}

// A call of any function: scalar, aggregate, model or registered.
//
//   Call("object_detection", {Col("frame"), Lit(0.7).Named("min_score")})
inline Expr Call(std::string function, std::vector<Expr> args = {}) {
  return internal::MakeExpr({.kind = internal::ExprNode::Kind::kCall,
                             .name = std::move(function),
                             .args = std::move(args)});
}

// `find(image, sought [, min_score])`, where `sought` is a phrase, a picture or a list of those.
//
//   Find(Col("frame"), Lit(Value::List{"a forklift", "a pallet"})) == "a forklift"
inline Expr Find(const Expr& image, const Expr& sought, std::optional<double> min_score = {}) {
  std::vector<Expr> args = {image, sought};
  if (min_score) args.push_back(Lit(*min_score).Named("min_score"));
  return Call("find", std::move(args));
}

// The value beside the first condition that is true.
inline Expr Case(const std::vector<std::pair<Expr, Expr>>& branches,
                 const Expr& otherwise = Lit({})) {
  std::vector<Expr> args;
  for (const auto& [condition, value] : branches) args.insert(args.end(), {condition, value});
  args.push_back(otherwise);
  return branches.empty() ? otherwise : internal::MakeOperator("CASE", std::move(args));
}

// `lambda parameter: body`, for list_transform and list_filter. In the body, the element is
// Col(parameter).
inline Expr Lambda(std::string parameter, const Expr& body) {
  return internal::MakeOperator("LAMBDA", {Col(std::move(parameter)), body});
}

// `{'name': value, ...}`
inline Expr Struct(const std::vector<std::pair<std::string, Expr>>& fields) {
  std::vector<Expr> args;
  for (const auto& [name, value] : fields) args.insert(args.end(), {name, value});
  return internal::MakeOperator("STRUCT", std::move(args));
}

// An item of Select, GroupBy or OrderBy, where a string names a column.
struct Item {
  // NOLINTBEGIN(google-explicit-constructor)
  Item(Expr item) : expr(std::move(item)) {}
  Item(std::string column) : expr(column == "*" ? Star() : Col(std::move(column))) {}
  Item(const char* column) : Item(std::string(column)) {}
  // NOLINTEND(google-explicit-constructor)

  Expr expr;
};

// What stands after OVER. The frame runs from `from` to `to`, counted from the current row: in
// rows, or else in values of the one order key, which for a TIMESTAMP are seconds. A bound of none
// is the partition's edge.
struct Partition {
  std::vector<Item> by;
  std::vector<Item> order_by;
  bool rows = false;
  std::optional<double> from;
  std::optional<double> to = 0;
};

inline Expr Expr::Over(const Partition& partition) const {
  const auto list = [](const char* name, const std::vector<Item>& items) {
    std::vector<Expr> keys;
    for (const Item& item : items) keys.push_back(item.expr);
    return Operator(name, std::move(keys));
  };
  const auto bound = [](std::optional<double> offset) { return Lit(offset ? *offset : Value()); };
  return Operator(
      "OVER",
      {*this, list("PARTITION BY", partition.by), list("ORDER BY", partition.order_by),
       Operator(partition.rows ? "ROWS" : "RANGE", {bound(partition.from), bound(partition.to)})});
}

}  // namespace viva
