#include "sql/rewriting.h"

#include "absl/container/flat_hash_map.h"

namespace viva {
namespace {

class Rewriting {
 public:
  explicit Rewriting(const Rewriter& rewriter) : rewriter_(rewriter) {}

  const absl::Status& status() const { return status_; }

  // Each Visit returns whether it changed its argument.
  bool Visit(std::shared_ptr<const QueryNode>& query) {
    if (!queries_.contains(query)) {
      QueryNode node = *query;
      bool changed = Visit(node.select) + Visit(node.where) + Visit(node.group_by) +
                         Visit(node.having) + Visit(node.order_by) >
                     0;
      for (SourceNode& source : node.from)
        changed |= Visit(source.subqueries) + Visit(source.rows) + Visit(source.on) > 0;
      const absl::StatusOr<bool> own =
          rewriter_.query && status_.ok() ? rewriter_.query(node) : false;
      status_.Update(own.status());
      queries_[query] = query;
      if (changed || own.value_or(false))
        queries_[query] = SharedNodeOf(MakeQuery(std::move(node)));
    }
    const QueryNode* given = query.get();
    query = queries_.at(query);
    return query.get() != given;
  }

 private:
  bool Visit(Expr& expr) {
    const ExprNode* given = &NodeOf(expr);
    if (given->kind == ExprNode::Kind::kLiteral) return false;
    if (!exprs_.contains(given)) {
      ExprNode node = *given;
      bool changed = Visit(node.args);
      if (node.subquery) changed |= Visit(node.subquery);
      if (rewriter_.expr) changed |= rewriter_.expr(node);
      exprs_.emplace(given, changed ? MakeExpr(std::move(node)) : expr);
    }
    expr = exprs_.at(given);
    return &NodeOf(expr) != given;
  }

  bool Visit(std::optional<Expr>& expr) { return expr && Visit(*expr); }

  template <typename T>
  bool Visit(std::vector<T>& parts) {
    bool changed = false;
    for (T& part : parts) changed |= Visit(part);
    return changed;
  }

  const Rewriter& rewriter_;
  absl::flat_hash_map<std::shared_ptr<const QueryNode>, std::shared_ptr<const QueryNode>> queries_;
  absl::flat_hash_map<const ExprNode*, Expr> exprs_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<Query> Rewrite(const Query& query, const Rewriter& rewriter) {
  Rewriting rewriting(rewriter);
  std::shared_ptr<const QueryNode> root = SharedNodeOf(query);
  const bool changed = rewriting.Visit(root);
  RETURN_IF_ERROR(rewriting.status());
  return changed ? MakeQuery(*root) : query;
}

}  // namespace viva
