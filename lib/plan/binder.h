#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/registry.h"
#include "plan/scope.h"
#include "sql/syntax.h"
#include "store/catalog.h"

namespace viva {

// With virtual columns and aliases written out, no expression may have more parts than this.
inline constexpr std::size_t kMaxExprNodes = 100'000;

// Conversions and expansions add levels to those that the user wrote.
inline constexpr std::size_t kMaxExprDepth = std::size_t{3} * kMaxNesting;

// The functions and the time zone that expressions are bound with.
struct BindContext {
  // Binds a built-in function or an operator to bound arguments, even if a user's function has
  // taken its name. `table` is the one that the arguments read.
  absl::StatusOr<ExprPtr> Apply(CallSite site, const Table* table = nullptr) const;
  // Like Apply, for a name that a statement wrote, so a user's function comes first.
  absl::StatusOr<ExprPtr> Call(CallSite site, const Table* table = nullptr) const;

  Registry registry;
  absl::TimeZone zone;
  // For a table of a past version, the registry of that version.
  absl::flat_hash_map<const Table*, std::shared_ptr<const Registry>> past;
};

// Resolves the names and types of parsed expressions against the slots of a scope.
class Binder {
 public:
  using SubqueryBinder =
      std::function<absl::StatusOr<ExprPtr>(const ExprNode& subquery, Binder& outer)>;

  struct Options {
    // The select list: a name that is no column may be one of its aliases.
    std::span<const Expr> aliases;
    SubqueryBinder subqueries;  // Without it, a subquery is an error.
    Binder* outer = nullptr;    // The enclosing query's binder. See kOuterSlot.
    bool is_literal = false;    // Applies no corrections.
    // The tables with corrections that the statement has read so far.
    const std::vector<const Table*>* corrected = nullptr;
  };

  Binder(const BindContext& bind_context, const Scope& scope, Options options)
      : bind_context_(bind_context), scope_(scope), options_(std::move(options)) {}

  const BindContext& bind_context() const { return bind_context_; }
  const Scope& scope() const { return scope_; }

  absl::StatusOr<ExprPtr> Bind(const Expr& expr);
  absl::StatusOr<ExprPtr> BindCondition(const Expr& expr);

  // Binds a stored or virtual column of `source`, or without one, of any source that has it.
  absl::StatusOr<ExprPtr> BindColumn(const std::string& name,
                                     const Scope::Source* source = nullptr);

 private:
  absl::StatusOr<ExprPtr> BindNode(const ExprNode& node);
  absl::StatusOr<ExprPtr> BindName(const std::string& name);
  // Null if there is no such alias.
  absl::StatusOr<ExprPtr> BindAlias(const std::string& name);
  // The element of an enclosing lambda that has this name, or null.
  ExprPtr FindElement(std::string_view name) const;
  // Whether this query, or one around it, has a column, an alias or a source of the name.
  bool IsVisible(std::string_view name) const;
  absl::StatusOr<ExprPtr> BindField(const ExprNode& node);
  // `site` holds the call's FILTER, and whether OVER follows.
  absl::StatusOr<ExprPtr> BindCall(const ExprNode& node, CallSite site);
  // The table of the first column that the expressions read, or null.
  const Table* TableReadBy(const ExprList& exprs) const;
  absl::StatusOr<ExprPtr> BindSubquery(const ExprNode& node);
  absl::StatusOr<ExprPtr> BindOver(const ExprNode& node);
  absl::StatusOr<ExprPtr> BindLambda(const ExprNode& lambda, const ExprPtr& list);
  // Binds an alias's or a virtual column's expression, which sees no lambda's element.
  absl::StatusOr<ExprPtr> BindOutsideLambdas(const Expr& expr);
  absl::StatusOr<ExprPtr> BindTimeWindow(const CallSite& site) const;
  absl::StatusOr<ExprPtr> Expand(const VirtualColumn& column, const Scope::Source& source);
  // An expression that spells out a corrected column's definition gets its corrections too.
  absl::StatusOr<ExprPtr> AsCorrectedColumn(const ExprPtr& bound);
  // The frame that the first call reads. Null if that is a table's stored column.
  ExprPtr UntracedFrameIn(const ExprPtr& bound) const;
  // The table's corrected column that has this definition, or null.
  const VirtualColumn* FindCorrected(const Table& table, const ExprPtr& definition);
  absl::StatusOr<ExprPtr> WithCorrections(const ExprPtr& bound, const ExprPtr& frame,
                                          const Table& table, const VirtualColumn& column) const;

  const BindContext& bind_context_;
  const Scope& scope_;
  const Options options_;

  // Expansions, by alias or by virtual column and source. Null while one is under way.
  absl::flat_hash_map<std::pair<const void*, const void*>, ExprPtr> expanded_;
  absl::flat_hash_map<std::string, ExprPtr> subqueries_;  // By their SQL.
  // Each table's corrected columns, by the ids of their definitions.
  std::map<const Table*, std::map<std::string, const VirtualColumn*>> corrected_;
  ExprList elements_;                        // Of enclosing lambdas, innermost last.
  const Scope::Source* defining_ = nullptr;  // Set inside a virtual column's definition.
  std::size_t depth_ = 0;
  std::size_t nodes_ = 0;
};

// Binds an expression over the stored columns of one table.
absl::StatusOr<ExprPtr> BindOn(const Table& table, const Expr& expression,
                               const BindContext& bind_context);

// Like BindOn, for SQL from the catalog. Errors have no position, since the text is not the
// statement's.
absl::StatusOr<ExprPtr> BindDefinition(const Table& table, const std::string& sql,
                                       const BindContext& bind_context);

// The vector that an index holds for each row, over the columns of its table.
absl::StatusOr<ExprPtr> BindIndex(const IndexEntry& index, const Table& table,
                                  const BindContext& bind_context);

}  // namespace viva
