#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/registry.h"
#include "sql/statement.h"
#include "store/catalog.h"

namespace viva {

// With virtual columns and aliases written out, no expression may have more parts than this.
inline constexpr std::size_t kMaxTermNodes = 100'000;

// The names that FROM provides.
struct Scope {
  std::string name;            // What qualifies a column: the alias, or else the table's name.
  std::vector<Field> columns;  // By slot.
  // The video table whose stored columns these are, if they are: it adds its virtual columns.
  const Table* table = nullptr;
  bool in_scan_order = false;  // time_window needs this.
};

// Turns expressions into terms over the slots of a scope.
class Binder {
 public:
  // `aliases` are the select list's: a name that is no column may be one of them.
  Binder(const Registry& registry, const Scope& scope, std::span<const Expr> aliases = {})
      : registry_(registry), scope_(scope), aliases_(aliases) {}

  absl::StatusOr<TermPtr> Bind(const Expr& expr);
  absl::StatusOr<TermPtr> BindCondition(const Expr& expr);

  // Whether `name` is a stored or a virtual column.
  bool IsColumn(std::string_view name) const;

 private:
  absl::StatusOr<TermPtr> BindNode(const ExprNode& node);
  absl::StatusOr<TermPtr> BindName(const std::string& name, bool qualified);
  absl::StatusOr<TermPtr> BindField(const ExprNode& node);
  // `site` holds what FILTER and OVER have said of the call.
  absl::StatusOr<TermPtr> BindCall(const ExprNode& node, CallSite site);
  absl::StatusOr<TermPtr> BindOver(const ExprNode& node);
  absl::StatusOr<TermPtr> BindLambda(const ExprNode& lambda, const TermPtr& list);
  // Binds an alias's or a virtual column's expression, which sees no lambda's element.
  absl::StatusOr<TermPtr> BindApart(const Expr& expr);
  absl::StatusOr<TermPtr> BindTimeWindow(const CallSite& site) const;
  absl::StatusOr<TermPtr> Expand(const VirtualColumn& column);
  absl::StatusOr<TermPtr> Apply(CallSite site) const;

  const Registry& registry_;
  const Scope& scope_;
  std::span<const Expr> aliases_;
  absl::flat_hash_map<const void*, TermPtr> expanded_;  // Null while the expansion is under way.
  Terms elements_;  // Of the lambdas that we are in, innermost last.
  bool in_definition_ = false;
  std::size_t depth_ = 0;
  std::size_t nodes_ = 0;
};

}  // namespace viva
