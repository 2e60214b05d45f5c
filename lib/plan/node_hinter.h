#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "plan/hints.h"
#include "plan/plan.h"

namespace viva {

// The value, or NULL with a warning where it fails.
inline ExprPtr NullOnError(const ExprPtr& expr) {
  return SubstitutionExpr(ConstantExpr(expr->type, {}), expr, {});
}

// Applies one table's hints to one Evaluate node.
class NodeHinter {
 public:
  // `lineage` gives each column of the node's input as an expression over the table's stored
  // columns. One that comes from elsewhere reads an outer slot (see kOuterSlot).
  NodeHinter(const Table& table, std::span<const BoundHint> hints, const BindContext& bind_context,
             ExprList lineage, node::Evaluate& node);

  // Wraps each expression that is a hint's target in a substitution by what the hint says.
  void Apply();

  // The PROXY hints for the node's conditions, each with whether its condition helps rows to pass
  // the filter.
  std::map<const BoundHint*, bool> FindProxies() const;

  // The hint's premise over the node's input, after WITHIN or STABLE. Null if a column is missing.
  ExprPtr PremiseOf(const BoundHint& hint);

  // What the hint says of its target, given that premise: NULL where it says nothing.
  ExprPtr Said(const BoundHint& hint, const ExprPtr& premise) const;

 private:
  // The chain of substitutions that led to an expression.
  struct Path {
    std::vector<std::string> hints;    // Each is used once, which makes cycles harmless.
    std::vector<std::string> targets;  // Their targets, by MeaningOf.
    ExprList unknown;                  // A row that has one of these cached needs no hint.
  };

  ExprPtr WithHints(const ExprPtr& expr, const Path& path);
  ExprPtr Regrouped(const ExprPtr& junction) const;
  bool Applies(const BoundHint& hint, const Path& path) const;
  ExprPtr PremiseOf(const BoundHint& hint, const Path& path);
  ExprPtr AddTemporalOp(const BoundHint& hint, const Path& path);

  // MeaningOf an expression of the node, once it is rewritten over the table's columns.
  std::string Lift(const ExprPtr& expr) const;
  // Rewrites from the table's columns to the node's input. Null if that lacks a column.
  ExprPtr Lower(const ExprPtr& expr) const;

  const Table& table_;
  const std::span<const BoundHint> hints_;
  const BindContext& bind_context_;
  ExprList lineage_;
  node::Evaluate& node_;
  std::multimap<std::string, const BoundHint*> by_target_;
  std::vector<std::string> in_node_;  // MeaningOf each condition that the node computes itself.
  std::map<std::string, ExprPtr> hinted_;
  std::size_t substitutions_ = 0;
};

}  // namespace viva
