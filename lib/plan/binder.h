#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/registry.h"
#include "plan/scope.h"
#include "sql/statement.h"
#include "store/catalog.h"

namespace viva {

// With virtual columns and aliases written out, no expression may have more parts than this.
inline constexpr std::size_t kMaxTermNodes = 100'000;

// Conversions and expansions add levels to those that the user wrote.
inline constexpr std::size_t kMaxTermDepth = std::size_t{3} * kMaxNesting;

// What binding needs beside the names of columns.
struct Vocabulary {
  // A built-in function or an operator, on arguments that are bound, even if a user's function has
  // taken its name. `table` is the one that they are from.
  absl::StatusOr<TermPtr> Apply(CallSite site, const Table* table = nullptr) const;
  // The same for a name as a statement writes it: a user's function comes first.
  absl::StatusOr<TermPtr> Call(CallSite site, const Table* table = nullptr) const;

  Registry registry;
  absl::TimeZone zone;
  // For the tables of other versions: what the names meant then.
  absl::flat_hash_map<const Table*, std::shared_ptr<const Registry>> past;
};

// Turns expressions into terms over the slots of a scope.
class Binder {
 public:
  using SubqueryBinder =
      std::function<absl::StatusOr<TermPtr>(const ExprNode& subquery, Binder& outer)>;

  struct Options {
    // The select list: a name that is no column may be one of its aliases.
    std::span<const Expr> aliases;
    SubqueryBinder subqueries;  // Without it, a subquery is an error.
    Binder* outer = nullptr;    // Of the query around this one. See kOuterSlot.
    bool is_literal = false;    // It never takes an expression for a column.
    // The tables with corrections that the statement has read so far.
    const std::vector<const Table*>* corrected = nullptr;
  };

  Binder(const Vocabulary& vocabulary, const Scope& scope, Options options)
      : vocabulary_(vocabulary), scope_(scope), options_(std::move(options)) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const Scope& scope() const { return scope_; }

  absl::StatusOr<TermPtr> Bind(const Expr& expr);
  absl::StatusOr<TermPtr> BindCondition(const Expr& expr);

  // A stored or a virtual column of the source, or else of any that has it.
  absl::StatusOr<TermPtr> BindColumn(const std::string& name,
                                     const Scope::Source* source = nullptr);

 private:
  absl::StatusOr<TermPtr> BindNode(const ExprNode& node);
  absl::StatusOr<TermPtr> BindName(const std::string& name);
  // Null if there is no such alias.
  absl::StatusOr<TermPtr> BindAlias(const std::string& name);
  // Null if we are in no lambda with such an element.
  TermPtr FindElement(std::string_view name) const;
  // Whether this query, or one around it, has a column, an alias or a source of the name.
  bool Reaches(std::string_view name) const;
  absl::StatusOr<TermPtr> BindField(const ExprNode& node);
  // `site` holds what FILTER and OVER have said of the call.
  absl::StatusOr<TermPtr> BindCall(const ExprNode& node, CallSite site);
  // That of the first column that the terms read, if any does.
  const Table* TableReadBy(const Terms& terms) const;
  absl::StatusOr<TermPtr> BindSubquery(const ExprNode& node);
  absl::StatusOr<TermPtr> BindOver(const ExprNode& node);
  absl::StatusOr<TermPtr> BindLambda(const ExprNode& lambda, const TermPtr& list);
  // Binds an alias's or a virtual column's expression, which sees no lambda's element.
  absl::StatusOr<TermPtr> BindApart(const Expr& expr);
  absl::StatusOr<TermPtr> BindTimeWindow(const CallSite& site) const;
  absl::StatusOr<TermPtr> Expand(const VirtualColumn& column, const Scope::Source& source);
  // A corrected column's definition, written out, stands for that column.
  absl::StatusOr<TermPtr> AsCorrectedColumn(const TermPtr& term);
  // The frame that the term's first call reads, unless that is a table's own column. Or null.
  TermPtr UntracedFrameIn(const TermPtr& term) const;
  // The table's corrected column that has this definition, or null.
  const VirtualColumn* FindCorrected(const Table& table, const TermPtr& definition);
  absl::StatusOr<TermPtr> WithCorrections(const TermPtr& term, const TermPtr& frame,
                                          const Table& table, const VirtualColumn& column) const;

  const Vocabulary& vocabulary_;
  const Scope& scope_;
  const Options options_;

  // By alias, or by virtual column and source. Null while the expansion is under way.
  absl::flat_hash_map<std::pair<const void*, const void*>, TermPtr> expanded_;
  absl::flat_hash_map<std::string, TermPtr> subqueries_;  // By their SQL.
  // Each table's corrected columns, by the ids of their definitions.
  std::map<const Table*, std::map<std::string, const VirtualColumn*>> corrected_;
  Terms elements_;                           // Of the lambdas that we are in, innermost last.
  const Scope::Source* defining_ = nullptr;  // Whose virtual column we are in.
  std::size_t depth_ = 0;
  std::size_t nodes_ = 0;
};

// Over the stored columns of one table.
absl::StatusOr<TermPtr> BindOn(const Table& table, const Expr& expression,
                               const Vocabulary& vocabulary);

// The same for SQL that the catalog keeps. An error has no place, which would not be the
// statement's.
absl::StatusOr<TermPtr> BindDefinition(const Table& table, const std::string& sql,
                                       const Vocabulary& vocabulary);

}  // namespace viva
