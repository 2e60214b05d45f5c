#include "plan/binder.h"

#include <algorithm>
#include <cmath>

#include "core/values.h"
#include "plan/columns.h"
#include "sql/location.h"
#include "sql/parser.h"

namespace viva {
namespace {

using Kind = ExprNode::Kind;

// Conversions and expansions add levels to those that the user wrote.
constexpr std::size_t kMaxTermDepth = std::size_t{3} * kMaxNesting;

absl::Status TooLarge() {
  return QueryError("the query is too large: written out, it has over ", kMaxTermNodes, " parts");
}

absl::StatusOr<TermPtr> BindLiteral(const Value& value) {
  ASSIGN_OR_RETURN(const Type type, TypeOf(value));
  for (const Type* part = &type;; part = &part->element()) {
    if (*part == Type::Image()) return QueryError("an image cannot be a constant");
    if (!part->is_list()) break;
  }
  ASSIGN_OR_RETURN(const Value conformed, Conform(value, type));
  return ConstantTerm(type, conformed);
}

}  // namespace

absl::StatusOr<TermPtr> Binder::Bind(const Expr& expr) {
  const ExprNode& node = NodeOf(expr);
  if (++nodes_ > kMaxTermNodes) return TooLarge();
  absl::StatusOr<TermPtr> term = ++depth_ > kMaxTermDepth ? TooDeep() : BindNode(node);
  --depth_;
  if (term.ok() && (*term)->node_count > kMaxTermNodes) term = TooLarge();
  if (term.ok() && (*term)->depth > kMaxTermDepth) term = TooDeep();
  // The offsets of a virtual column's definition are not those of the statement.
  return term.ok() || in_definition_ ? term : At(term.status(), node.position);
}

absl::StatusOr<TermPtr> Binder::BindCondition(const Expr& expr) {
  return Bind(MakeExpr(
      {.kind = Kind::kOperator, .name = "AND", .args = {expr}, .position = NodeOf(expr).position}));
}

bool Binder::IsColumn(std::string_view name) const {
  return FindNamed(scope_.columns, name) ||
         (scope_.table && FindNamed(scope_.table->columns, name));
}

absl::StatusOr<TermPtr> Binder::BindNode(const ExprNode& node) {
  switch (node.kind) {
    case Kind::kLiteral: return BindLiteral(node.value);
    case Kind::kColumn: return BindName(node.name, false);
    case Kind::kField: return BindField(node);
    case Kind::kOperator:
    case Kind::kCall: return BindCall(node);
    case Kind::kStar: return QueryError("* stands only in a select list and in count(*)");
    case Kind::kTooDeep: break;
  }
  return TooDeep();
}

absl::StatusOr<TermPtr> Binder::BindName(const std::string& name, bool qualified) {
  if (const Field* column = FindNamed(scope_.columns, name))
    return InputTerm(column - scope_.columns.data(), *column);
  if (const VirtualColumn* column =
          scope_.table ? FindNamed(scope_.table->columns, name) : nullptr) {
    return Expand(*column);
  }
  if (absl::EqualsIgnoreCase(name, kTimeWindow)) return BindTimeWindow({});

  std::vector<std::string> known;
  for (const Expr& item : qualified || in_definition_ ? std::span<const Expr>() : aliases_) {
    const std::string& alias = NodeOf(item).alias;
    if (alias.empty()) continue;
    const auto entry = expanded_.find(&item);
    if (entry != expanded_.end() && !entry->second) continue;  // It cannot refer to itself.
    known.push_back(alias);
    if (!absl::EqualsIgnoreCase(alias, name)) continue;
    if (entry != expanded_.end()) return entry->second;
    expanded_[&item] = nullptr;
    ASSIGN_OR_RETURN(const TermPtr term, Bind(item));
    return expanded_[&item] = term;
  }
  for (const Field& column : scope_.columns) known.push_back(column.name);
  if (scope_.table) {
    for (const VirtualColumn& column : scope_.table->columns) known.push_back(column.name);
    known.emplace_back(kTimeWindow);
  }
  return UnknownName("column", name, known);
}

absl::StatusOr<TermPtr> Binder::Expand(const VirtualColumn& column) {
  if (const auto done = expanded_.find(&column); done != expanded_.end()) {
    if (done->second) return done->second;
    return QueryError("column ", column.name, " is defined by itself");
  }
  expanded_[&column] = nullptr;
  const bool outer = std::exchange(in_definition_, true);
  const absl::StatusOr<Expr> definition = ParseExpression(column.sql);
  const absl::StatusOr<TermPtr> term =
      definition.ok() ? Bind(*definition) : QueryError(definition.status().message());
  in_definition_ = outer;
  RETURN_IF_ERROR(outer ? term.status()
                        : Prefixed(term.status(), "in the definition of ", column.name, ": "));
  return expanded_[&column] = *term;
}

absl::StatusOr<TermPtr> Binder::BindField(const ExprNode& node) {
  const ExprNode& parent = NodeOf(node.args[0]);
  const std::string& qualifier = in_definition_ ? scope_.table->name : scope_.name;
  if (parent.kind == Kind::kColumn && absl::EqualsIgnoreCase(parent.name, qualifier) &&
      (IsColumn(node.name) || !IsColumn(parent.name))) {
    return BindName(node.name, true);
  }
  ASSIGN_OR_RETURN(const TermPtr term, Bind(node.args[0]));
  return Apply({".", {term, ConstantTerm(Type::Text(), node.name)}});
}

absl::StatusOr<TermPtr> Binder::BindCall(const ExprNode& node) {
  const bool is_time_window = absl::EqualsIgnoreCase(node.name, kTimeWindow);
  if (!is_time_window && !registry_.contains(node.name)) return Apply({node.name});
  CallSite site{.name = node.name, .distinct = node.distinct};
  const bool counts_rows = absl::EqualsIgnoreCase(node.name, "count") && !node.distinct &&
                           node.args.size() == 1 && NodeOf(node.args[0]).kind == Kind::kStar;
  for (const Expr& arg : counts_rows ? std::span<const Expr>() : node.args) {
    ASSIGN_OR_RETURN(const TermPtr term, Bind(arg));
    const std::string& name = NodeOf(arg).argument_name;
    if (name.empty() || node.kind == Kind::kOperator) {
      if (!site.named.empty()) return QueryError("arguments without a name must come first");
      site.args.push_back(term);
    } else if (!site.named.emplace(name, term).second) {
      return QueryError("argument ", name, " is given twice");
    }
  }
  return is_time_window ? BindTimeWindow(site) : Apply(std::move(site));
}

absl::StatusOr<TermPtr> Binder::Apply(CallSite site) const {
  const auto binding = registry_.find(site.name);
  if (binding == registry_.end()) {
    std::vector<std::string> known = {std::string(kTimeWindow)};
    for (const auto& [name, unused] : registry_) known.push_back(name);
    return UnknownName("function", site.name, known);
  }
  site.name = binding->first;
  return binding->second(site);
}

absl::StatusOr<TermPtr> Binder::BindTimeWindow(const CallSite& site) const {
  if (!scope_.in_scan_order) {
    return QueryError(
        "time_window merges the rows of a video table, so it belongs in the SELECT that reads one");
  }
  if (!site.args.empty() || site.distinct)
    return QueryError("write time_window(gap => 1, min_duration => 2)");
  const std::vector<std::string> names = {"gap", "min_duration"};
  Terms settings = {ConstantTerm(Type::Double(), {}), ConstantTerm(Type::Double(), 0.0)};
  for (const auto& [name, term] : site.named) {
    const auto place = std::ranges::find(names, absl::AsciiStrToLower(name));
    if (place == names.end()) return UnknownName("parameter", name, names);
    const Value seconds = term->is_constant() && term->type.is_number()
                              ? *Conform(term->value(), Type::Double())
                              : Value();
    if (seconds.is_null() || !(seconds.As<double>() >= 0)) {
      return QueryError(name, " must be a constant number of seconds, 0 or more");
    }
    settings[place - names.begin()] = ConstantTerm(Type::Double(), seconds);
  }
  return MakeTerm({.kind = Term::Kind::kTimeWindow,
                   .type = Type::Window(),
                   .name = std::string(kTimeWindow),
                   .args = std::move(settings)});
}

}  // namespace viva
