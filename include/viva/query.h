#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "viva/expr.h"

namespace viva {

class Query;

namespace internal {

// Not part of the API.
struct QueryNode {
  enum class From : std::uint8_t { kNothing, kTable, kVideos, kSubqueries, kTooDeep };

  From from = From::kNothing;
  std::string table;
  std::vector<std::shared_ptr<const QueryNode>> subqueries;  // Several are a UNION ALL.
  std::string alias;
  int position = -1;  // Offset of the table's name in the SQL text, if there is one.
  int depth = 1;

  bool distinct = false;
  std::vector<Expr> select;  // Empty stands for `*`.
  std::optional<Expr> where;
  std::vector<Expr> group_by;
  std::optional<Expr> having;
  std::vector<Expr> order_by;
  std::optional<std::int64_t> limit;
  std::int64_t offset = 0;

  bool IsBareUnion() const {
    return subqueries.size() > 1 && !distinct && select.empty() && !where && group_by.empty() &&
           !having && order_by.empty() && !limit && offset == 0;
  }
};

inline Query MakeQuery(QueryNode node);
inline const QueryNode& NodeOf(const Query& query);

}  // namespace internal

// A SELECT statement, tied to no database. Immutable and cheap to copy.
//
// Each verb fills its clause, in any order; Where and Having add to theirs. A second Select or
// GroupBy, and any verb after Limit, works on the rows so far, as on a subquery.
class Query {
 public:
  // `FROM name` and `FROM videos(name)`.
  static Query Table(std::string name) {
    return Query({.from = Node::From::kTable, .table = std::move(name)});
  }
  static Query Videos(std::string name) {
    return Query({.from = Node::From::kVideos, .table = std::move(name)});
  }

  Query Where(const Expr& condition) const { return Require(&Node::where, condition); }
  Query Having(const Expr& condition) const { return Require(&Node::having, condition); }
  Query Select(const std::vector<Item>& items) const {
    return Fill(&Node::select, items, !node_->select.empty() || node_->distinct);
  }
  Query GroupBy(const std::vector<Item>& keys) const {
    return Fill(&Node::group_by, keys, !node_->group_by.empty() || node_->distinct);
  }
  // Replaces any earlier order.
  Query OrderBy(const std::vector<Item>& keys) const { return Fill(&Node::order_by, keys, false); }
  Query Distinct() const {
    Node node = Open(false);
    node.distinct = true;
    return Query(std::move(node));
  }
  // With no `count`, all rows from `offset` on.
  Query Limit(std::optional<std::int64_t> count, std::int64_t offset = 0) const {
    Node node = Open(false);
    node.limit = count;
    node.offset = offset;
    return Query(std::move(node));
  }
  // `FROM (this query)`: later verbs see its result.
  Query Subquery() const { return Query(Open(true)); }

  // This query's rows, and then the other's. Later verbs see them all.
  Query UnionAll(const Query& other) const {
    Node node = node_->IsBareUnion() ? *node_ : Open(true);
    node.subqueries.push_back(other.node_);
    node.depth = std::max(node.depth, other.node_->depth + 1);
    return Query(node.depth > kMaxNesting ? Node{.from = Node::From::kTooDeep} : std::move(node));
  }

 private:
  using Node = internal::QueryNode;
  friend Query internal::MakeQuery(Node node);
  friend const Node& internal::NodeOf(const Query& query);

  explicit Query(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

  // The statement that the next verb goes into: this one, or a new one around it.
  Node Open(bool nest) const {
    if (!nest && !node_->limit && node_->offset == 0) return *node_;
    if (node_->depth >= kMaxNesting) return {.from = Node::From::kTooDeep, .depth = kMaxNesting};
    return {.from = Node::From::kSubqueries, .subqueries = {node_}, .depth = node_->depth + 1};
  }

  Query Require(std::optional<Expr> Node::* clause, const Expr& condition) const {
    Node node = Open(false);
    std::optional<Expr>& all = node.*clause;
    all = all ? *all && condition : condition;
    return Query(std::move(node));
  }

  Query Fill(std::vector<Expr> Node::* clause, const std::vector<Item>& items, bool nest) const {
    Node node = Open(nest);
    (node.*clause).clear();
    for (const Item& item : items) (node.*clause).push_back(item.expr);
    return Query(std::move(node));
  }

  std::shared_ptr<const Node> node_;
};

inline Query internal::MakeQuery(QueryNode node) { return Query(std::move(node)); }

inline const internal::QueryNode& internal::NodeOf(const Query& query) { return *query.node_; }

}  // namespace viva
