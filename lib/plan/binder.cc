#include "plan/binder.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/strip.h"
#include "core/corrections.h"
#include "core/images.h"
#include "core/values.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "sql/lexer.h"
#include "sql/location.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace viva {
namespace {

using ExprKind = ExprNode::Kind;

absl::Status TooLarge() {
  return QueryError("the query is too large: written out, it has over ", kMaxExprNodes, " parts");
}

absl::Status MisplacedOver() {
  return QueryError(
      "FILTER follows an aggregate; OVER follows one too, or row_number, rank, dense_rank, lag or "
      "lead");
}

bool IsOperator(const ExprNode& node, std::string_view name) {
  return node.kind == ExprKind::kOperator && node.name == name;
}

ExprPtr ShownAs(const ExprPtr& bound, absl::FunctionRef<std::string()> text) {
  constexpr std::size_t kLargestShown = 100;
  if (bound->kind != BoundExpr::Kind::kScalar || !bound->has_call || bound->has_aggregate ||
      bound->node_count > kLargestShown)
    return bound;
  BoundExpr shown = *bound;
  shown.written = text();
  return std::make_shared<const BoundExpr>(std::move(shown));
}

bool HasCorrections(const Table& table, const VirtualColumn& column) {
  return std::ranges::any_of(table.corrections, [&](const Correction& correction) {
    return absl::EqualsIgnoreCase(correction.column, column.name);
  });
}

Scope ScopeOf(const Table& table) {
  const ExprList columns = ColumnsOf({.columns = StoredColumns(table)});
  return {
      {{table.name, &table, table.holds_video(), 0, columns.size()}}, columns, Lineage::Of(table)};
}

absl::StatusOr<ExprPtr> BindLiteral(const Value& value, absl::TimeZone zone) {
  ASSIGN_OR_RETURN(const Type type, TypeOf(value));
  if (const auto* image = std::get_if<Image>(&value.variant());
      image && (image->width < 1 || image->height < 1 || !image->rgb || image->gpu))
    return QueryError("an image has no pixels in the host's memory");
  if (IsImage(type)) return PictureExpr(value);
  if (HoldsMedia(type)) return QueryError("audio or an image cannot be a constant");
  ASSIGN_OR_RETURN(const Value conformed, Conform(value, type, zone));
  return ConstantExpr(type, conformed);
}

}  // namespace

absl::StatusOr<ExprPtr> Binder::Bind(const Expr& expr) {
  const ExprNode& node = NodeOf(expr);
  if (++nodes_ > kMaxExprNodes) return TooLarge();
  absl::StatusOr<ExprPtr> bound = ++depth_ > kMaxExprDepth ? TooDeep() : BindNode(node);
  if (bound.ok() && (*bound)->node_count <= kMaxExprNodes && node.kind != ExprKind::kColumn)
    bound = AsCorrectedColumn(*bound);
  --depth_;
  if (bound.ok() && (*bound)->node_count > kMaxExprNodes) bound = TooLarge();
  if (bound.ok() && (*bound)->depth > kMaxExprDepth) bound = TooDeep();
  // The offsets of a virtual column's definition are not those of the statement.
  return bound.ok() || defining_ ? bound : At(bound.status(), node.position);
}

absl::StatusOr<ExprPtr> Binder::BindCondition(const Expr& expr) {
  return Bind(MakeExpr({.kind = ExprKind::kOperator,
                        .name = "AND",
                        .args = {expr},
                        .position = NodeOf(expr).position}));
}

absl::StatusOr<ExprPtr> Binder::BindNode(const ExprNode& node) {
  switch (node.kind) {
    case ExprKind::kLiteral: return BindLiteral(node.value, bind_context_.zone);
    case ExprKind::kColumn: return BindName(node.name);
    case ExprKind::kSubquery: return BindSubquery(node);
    case ExprKind::kField: return BindField(node);
    case ExprKind::kOperator:
    case ExprKind::kCall: return IsOperator(node, "OVER") ? BindOver(node) : BindCall(node, {});
    case ExprKind::kStar: return QueryError("* stands only in a select list and in count(*)");
    case ExprKind::kTooDeep: break;
  }
  return TooDeep();
}

absl::StatusOr<ExprPtr> Binder::BindOutsideLambdas(const Expr& expr) {
  ExprList outer = std::exchange(elements_, {});
  absl::StatusOr<ExprPtr> bound = Bind(expr);
  elements_ = std::move(outer);
  return bound;
}

absl::StatusOr<ExprPtr> Binder::BindSubquery(const ExprNode& node) {
  if (!options_.subqueries || defining_) return QueryError("a subquery cannot stand here");
  // A subquery that is written twice binds to one expression, as GROUP BY needs.
  const absl::StatusOr<std::string> sql = ToSql(MakeExpr(node));
  if (!sql.ok() || !elements_.empty()) return options_.subqueries(node, *this);
  if (const auto seen = subqueries_.find(*sql); seen != subqueries_.end()) return seen->second;
  ASSIGN_OR_RETURN(const ExprPtr bound, options_.subqueries(node, *this));
  return subqueries_[*sql] = bound;
}

ExprPtr Binder::FindElement(std::string_view name) const {
  const auto element =
      std::find_if(elements_.rbegin(), elements_.rend(),
                   [&](const ExprPtr& bound) { return absl::EqualsIgnoreCase(bound->name, name); });
  return element == elements_.rend() ? nullptr : *element;
}

bool Binder::IsVisible(std::string_view name) const {
  const auto is_alias = [&](const Expr& item) {
    return absl::EqualsIgnoreCase(NodeOf(item).alias, name);
  };
  return FindElement(name) || scope_.HasColumn(name) ||
         std::ranges::any_of(options_.aliases, is_alias) || scope_.FindSource(name) ||
         (options_.outer && options_.outer->IsVisible(name));
}

absl::StatusOr<ExprPtr> Binder::BindName(const std::string& name) {
  if (ExprPtr element = FindElement(name)) return element;
  if (defining_ || scope_.HasColumn(name)) return BindColumn(name, defining_);
  if (absl::EqualsIgnoreCase(name, kTimeWindow)) return BindTimeWindow({});
  if (absl::StatusOr<ExprPtr> aliased = BindAlias(name); !aliased.ok() || *aliased) return aliased;
  if (options_.outer && options_.outer->IsVisible(name)) {
    ASSIGN_OR_RETURN(const ExprPtr bound, options_.outer->BindName(name));
    return AsOuter(bound);
  }
  std::vector<std::string> known = scope_.ColumnNames();
  for (const Expr& item : options_.aliases) {
    const std::string& alias = NodeOf(item).alias;
    if (!alias.empty() && !absl::EqualsIgnoreCase(alias, name)) known.push_back(alias);
  }
  return UnknownName("column", name, known);
}

absl::StatusOr<ExprPtr> Binder::BindAlias(const std::string& name) {
  for (const Expr& item : options_.aliases) {
    if (!absl::EqualsIgnoreCase(NodeOf(item).alias, name)) continue;
    const auto [entry, is_new] = expanded_.try_emplace({&item, nullptr});
    if (entry->second) return entry->second;
    if (!is_new) continue;  // An alias cannot refer to itself.
    ASSIGN_OR_RETURN(const ExprPtr bound, BindOutsideLambdas(item));
    return expanded_[{&item, nullptr}] = bound;
  }
  return nullptr;
}

absl::StatusOr<ExprPtr> Binder::BindColumn(const std::string& name, const Scope::Source* source) {
  if (!source) {
    ASSIGN_OR_RETURN(source, scope_.SourceOf(name));
  }
  // A virtual column gets a copy, by which grouping tells its `duration` from the statement's.
  if (const ExprPtr column = scope_.FindStored(*source, name))
    return defining_ ? std::make_shared<const BoundExpr>(*column) : column;
  const VirtualColumn* column = source->table ? FindNamed(source->table->columns, name) : nullptr;
  if (!column) {
    if (source == scope_.Scanned() && absl::EqualsIgnoreCase(name, kTimeWindow))
      return BindTimeWindow({});
    return UnknownName("column", name, scope_.ColumnNames(source));
  }
  ASSIGN_OR_RETURN(ExprPtr bound, Expand(*column, *source));
  if (defining_ || !source->has_presence) return bound;
  return OnlyIf(scope_.columns[source->end], bound);
}

absl::StatusOr<ExprPtr> Binder::Expand(const VirtualColumn& column, const Scope::Source& source) {
  if (const auto [entry, is_new] = expanded_.try_emplace({&column, &source}); !is_new) {
    if (entry->second) return entry->second;
    return QueryError("column ", column.name, " is defined by itself");
  }
  const Scope::Source* outer = std::exchange(defining_, &source);
  const absl::StatusOr<Expr> definition = ParseExpression(column.sql);
  absl::StatusOr<ExprPtr> bound =
      definition.ok() ? BindOutsideLambdas(*definition) : QueryError(definition.status().message());
  if (bound.ok() && !options_.is_literal && HasCorrections(*source.table, column))
    bound =
        WithCorrections(*bound, scope_.columns[source.begin + kFrameSlot], *source.table, column);
  defining_ = outer;
  RETURN_IF_ERROR(outer ? bound.status()
                        : Prefixed(bound.status(), "in the definition of ", column.name, ": "));
  return expanded_[{&column, &source}] = ShownAs(*bound, [&] { return column.name; });
}

absl::StatusOr<ExprPtr> Binder::WithCorrections(const ExprPtr& bound, const ExprPtr& frame,
                                                const Table& table,
                                                const VirtualColumn& column) const {
  return bind_context_.Apply({std::string(kWithCorrections),
                              {bound, frame, ConstantExpr(Type::Text(), table.name),
                               ConstantExpr(Type::Text(), column.name)}},
                             &table);
}

absl::StatusOr<ExprPtr> Binder::AsCorrectedColumn(const ExprPtr& bound) {
  const bool may_be_one =
      !scope_.lineage.origins.empty() || (options_.corrected && !options_.corrected->empty());
  if (options_.is_literal || !may_be_one || bound->args.empty() || IsCorrectedValue(*bound))
    return bound;
  if (options_.outer && ReadsOuter(bound) && !ReadsInner(bound)) {
    const ExprPtr own = MoveSlots(bound, [](std::size_t slot) { return slot - kOuterSlot; });
    ASSIGN_OR_RETURN(const ExprPtr corrected, options_.outer->AsCorrectedColumn(own));
    return AsOuter(corrected);
  }

  // A row of a UNION ALL is from one of several reads, so each is a branch of one CASE.
  ExprList branches;
  std::set<const Table*> matched;
  const auto add = [&](const Table& table, const ExprPtr& traced, const ExprPtr& frame) {
    const VirtualColumn* column = traced ? FindCorrected(table, traced) : nullptr;
    if (!column) return absl::OkStatus();
    matched.insert(&table);
    const auto expansion = expanded_.find({column, defining_});
    if (expansion != expanded_.end() && !expansion->second) return absl::OkStatus();
    const absl::StatusOr<ExprPtr> corrected = WithCorrections(bound, frame, table, *column);
    if (corrected.ok()) std::copy_n((*corrected)->args.begin(), 2, std::back_inserter(branches));
    return corrected.status();
  };
  for (const Lineage::Origin& origin : scope_.lineage.origins)
    RETURN_IF_ERROR(add(*origin.table, origin.Trace(bound), scope_.columns[origin.frame]));
  // A frame that came through an aggregate or a list still identifies its table, row by row.
  if (const ExprPtr frame = options_.corrected ? UntracedFrameIn(bound) : nullptr) {
    const ExprPtr stored = InputExpr(kFrameSlot, {"frame", Type::Image()});
    bool reads_more = false;
    const ExprPtr traced = Rewrite(WithoutCorrections(bound), [&](const ExprPtr& part) {
      reads_more |= part->id != frame->id && part->is_input();
      return part->id == frame->id ? stored : nullptr;
    });
    for (const Table* table : *options_.corrected) {
      if (!reads_more && !matched.contains(table)) RETURN_IF_ERROR(add(*table, traced, frame));
    }
  }
  if (branches.empty()) return bound;
  branches.push_back(bound);
  return bind_context_.Apply({"CASE", std::move(branches)});
}

ExprPtr Binder::UntracedFrameIn(const ExprPtr& bound) const {
  if (!bound->has_call) return nullptr;
  ExprPtr frame;
  for (const ExprPtr& call : CallsIn({bound})) {
    const auto image = std::ranges::find(call->args, Type::Image(), &BoundExpr::type);
    if (!frame && image != call->args.end()) frame = *image;
  }
  const auto is_stored_in = [&](const Scope::Source& source) {
    return source.table && frame->is_input() && frame->slot == source.begin + kFrameSlot;
  };
  return frame && std::ranges::none_of(scope_.sources, is_stored_in) ? frame : nullptr;
}

const VirtualColumn* Binder::FindCorrected(const Table& table, const ExprPtr& definition) {
  if (!definition->has_call) return nullptr;
  const auto [entry, is_new] = corrected_.try_emplace(&table);
  std::map<std::string, const VirtualColumn*>& columns = entry->second;
  if (is_new) {
    const Scope scope = ScopeOf(table);
    Binder literal(bind_context_, scope, {.is_literal = true});
    for (const VirtualColumn& column : table.columns) {
      if (!HasCorrections(table, column)) continue;
      // A column that only names another has its own corrections, which the other must not get.
      const absl::StatusOr<Expr> written = ParseExpression(column.sql);
      if (!written.ok() || NodeOf(*written).kind == ExprKind::kColumn) continue;
      const absl::StatusOr<ExprPtr> meaning = literal.BindColumn(column.name);
      if (meaning.ok()) columns.try_emplace((*meaning)->id, &column);
    }
  }
  const auto found = columns.find(definition->id);
  return found == columns.end() ? nullptr : found->second;
}

absl::StatusOr<ExprPtr> Binder::BindField(const ExprNode& node) {
  const ExprNode& parent = NodeOf(node.args[0]);
  if (parent.kind == ExprKind::kColumn && !FindElement(parent.name)) {
    const Scope::Source* source = scope_.FindSource(parent.name);
    if (defining_)
      source = absl::EqualsIgnoreCase(parent.name, defining_->table->name) ? defining_ : nullptr;
    const bool is_column = scope_.HasColumn(parent.name);
    if (source && (scope_.Has(*source, node.name) || !is_column))
      return BindColumn(node.name, source);
    const auto is_struct = [&] {
      const absl::StatusOr<ExprPtr> column = BindColumn(parent.name);
      return !column.ok() || (*column)->type.is_struct();
    };
    if (!defining_ && options_.outer && options_.outer->IsVisible(parent.name) &&
        !(is_column && is_struct())) {
      ASSIGN_OR_RETURN(const ExprPtr bound, options_.outer->BindField(node));
      return AsOuter(bound);
    }
  }
  ASSIGN_OR_RETURN(const ExprPtr bound, Bind(node.args[0]));
  return bind_context_.Apply({".", {bound, ConstantExpr(Type::Text(), node.name)}});
}

absl::StatusOr<ExprPtr> Binder::BindLambda(const ExprNode& lambda, const ExprPtr& list) {
  if (!list->type.is_list())
    return QueryError("a lambda goes over a list, not over ", list->type.ToString());
  return EachExpr(list, NodeOf(lambda.args[0]).name, [&](const ExprPtr& element) {
    elements_.push_back(element);
    absl::StatusOr<ExprPtr> body = Bind(lambda.args[1]);
    elements_.pop_back();
    return body;
  });
}

absl::StatusOr<ExprPtr> Binder::BindOver(const ExprNode& node) {
  ASSIGN_OR_RETURN(const ExprPtr call, BindCall(NodeOf(node.args[0]), {.has_over = true}));
  if (call->kind != BoundExpr::Kind::kAggregate && call->kind != BoundExpr::Kind::kOver)
    return MisplacedOver();
  BoundExpr bound = *call;
  bound.kind = BoundExpr::Kind::kOver;
  OverClause& over = bound.over;
  over.arguments = bound.args.size();
  for (const Expr& keys : std::span(node.args).subspan(1, 2)) {
    for (const Expr& key : NodeOf(keys).args) {
      ASSIGN_OR_RETURN(bound.args.emplace_back(), Bind(key));
    }
  }
  for (const Expr& key : NodeOf(node.args[2]).args)
    over.order.push_back({NodeOf(key).descending, NodeOf(key).nulls_first});
  if (std::ranges::any_of(bound.args, &BoundExpr::has_over_or_unnest)) {
    return QueryError("OVER and unnest cannot stand inside a function with OVER; use a subquery");
  }
  const ExprNode& frame = NodeOf(node.args[3]);
  over.rows = frame.name == "ROWS";
  for (const auto& [end, target] : {std::pair(0, &over.from), std::pair(1, &over.to)}) {
    const Value& given = NodeOf(frame.args[end]).value;
    if (given.is_null()) continue;
    const double offset = target->emplace(given.As<double>() + 0.0);
    if (!std::isfinite(offset) || (over.rows && offset != std::floor(offset))) {
      return QueryError("a frame's bound must be finite and, in ROWS, whole");
    }
    if (!over.rows && offset != 0 &&
        (over.order.size() != 1 ||
         !(bound.args.back()->type.is_number() || bound.args.back()->type == Type::Timestamp()))) {
      return QueryError(
          "RANGE with a distance needs one ORDER BY key, which is a number or a TIMESTAMP");
    }
  }
  return MakeBoundExpr(std::move(bound));
}

absl::StatusOr<ExprPtr> Binder::BindCall(const ExprNode& node, CallSite site) {
  if (IsOperator(node, "FILTER") && !site.filter) {
    ASSIGN_OR_RETURN(site.filter, BindCondition(node.args[1]));
    return BindCall(NodeOf(node.args[0]), std::move(site));
  }
  if ((site.filter || site.has_over) && node.kind != ExprKind::kCall) return MisplacedOver();
  if (IsOperator(node, "LAMBDA"))
    return QueryError("a lambda is the second argument of list_transform or list_filter");
  const bool is_time_window = absl::EqualsIgnoreCase(node.name, kTimeWindow);
  const std::string_view name = absl::StripPrefix(node.name, kSystemPrefix);
  if (!is_time_window && !bind_context_.registry.contains(name))
    return bind_context_.Call({node.name});
  site.name = name;
  site.distinct = node.distinct;
  const bool counts_rows = absl::EqualsIgnoreCase(name, "count") && !node.distinct &&
                           node.args.size() == 1 && NodeOf(node.args[0]).kind == ExprKind::kStar;
  const bool is_built_in = counts_rows || name != node.name ||
                           !bind_context_.registry.contains(absl::StrCat(kSystemPrefix, name));
  for (const Expr& arg : node.args) {
    if (counts_rows) break;
    const bool is_lambda = IsOperator(NodeOf(arg), "LAMBDA") && site.args.size() == 1;
    site.has_lambda |= is_lambda;
    const bool names_model = is_built_in && absl::EqualsIgnoreCase(name, "classify") &&
                             site.args.size() == 2 && NodeOf(arg).kind == ExprKind::kColumn &&
                             bind_context_.registry.contains(NodeOf(arg).name);
    ASSIGN_OR_RETURN(const ExprPtr bound, is_lambda
                                              ? BindLambda(NodeOf(arg), site.args[0])
                                              : Bind(names_model ? Lit(NodeOf(arg).name) : arg));
    const std::string& parameter = NodeOf(arg).argument_name;
    if (parameter.empty() || node.kind == ExprKind::kOperator) {
      if (!site.named.empty()) return QueryError("arguments without a name must come first");
      site.args.push_back(bound);
    } else if (!site.named.emplace(parameter, bound).second) {
      return QueryError("argument ", parameter, " is given twice");
    }
  }
  if (is_time_window) return BindTimeWindow(site);
  const Table* table = TableReadBy(site.args);
  ASSIGN_OR_RETURN(ExprPtr bound, counts_rows || name != node.name
                                      ? bind_context_.Apply(site, table)
                                      : bind_context_.Call(site, table));
  if (is_built_in && absl::EqualsIgnoreCase(name, "corrected")) {
    if (ExprPtr test = scope_.lineage.IsCorrected(site.args[0])) return test;
  }
  if (std::ranges::count(site.args, bound) != 0) return bound;
  return ShownAs(bound, [&] { return ToSql(MakeExpr(node)).value_or(""); });
}

const Table* Binder::TableReadBy(const ExprList& exprs) const {
  if (bind_context_.past.empty()) return nullptr;
  for (const ExprPtr& bound : exprs) {
    for (const Scope::Source& source : scope_.sources) {
      const auto is_its = [&](const BoundExpr& part) {
        return part.is_input() && source.begin <= part.slot && part.slot < source.end;
      };
      if (Contains(bound, is_its)) return source.table;
    }
  }
  return nullptr;
}

absl::StatusOr<ExprPtr> BindContext::Apply(CallSite site, const Table* table) const {
  const auto then = past.find(table);
  std::string replaced = absl::StrCat(kSystemPrefix, site.name);
  if ((then == past.end() ? registry : *then->second).contains(replaced))
    site.name = std::move(replaced);
  return Call(std::move(site), table);
}

absl::StatusOr<ExprPtr> BindContext::Call(CallSite site, const Table* table) const {
  const auto then = past.find(table);
  const bool was_known = then != past.end() && then->second->contains(site.name);
  const auto binding = (was_known ? *then->second : registry).find(site.name);
  if (!was_known && binding == registry.end()) {
    std::vector<std::string> known = {std::string(kTimeWindow)};
    for (const auto& [name, unused] : registry) {
      if (!IsReserved(name) && !absl::StrContains(name, ' ')) known.push_back(name);
    }
    if (!NearestName(site.name, known).empty()) return UnknownName("function", site.name, known);
    return QueryError(UnknownName("function", site.name, {}).message(),
                      "; register it if it is your own. ", OutsideSubset("Otherwise it").message());
  }
  site.name = absl::StripPrefix(binding->first, kSystemPrefix);
  site.zone = zone;
  return binding->second(site);
}

absl::StatusOr<ExprPtr> Binder::BindTimeWindow(const CallSite& site) const {
  if (!scope_.Scanned()) {
    return QueryError(
        "time_window merges the rows of a video table, so it belongs in the SELECT that reads one");
  }
  if (!site.args.empty() || site.distinct || site.filter)
    return QueryError("write time_window(gap => 1, min_duration => 2)");
  const std::vector<std::string> names = {"gap", "min_duration"};
  ExprList settings = {ConstantExpr(Type::Double(), {}), ConstantExpr(Type::Double(), 0.0)};
  for (const auto& [name, bound] : site.named) {
    const auto place = std::ranges::find(names, absl::AsciiStrToLower(name));
    if (place == names.end()) return UnknownName("parameter", name, names);
    const Value seconds = bound->is_constant() && bound->type.is_number()
                              ? *Conform(bound->value(), Type::Double())
                              : Value();
    if (seconds.is_null() || !(seconds.As<double>() >= 0)) {
      return QueryError(name, " must be a constant number of seconds, 0 or more");
    }
    settings[place - names.begin()] = ConstantExpr(Type::Double(), seconds);
  }
  return MakeBoundExpr({.kind = BoundExpr::Kind::kTimeWindow,
                        .type = Type::Window(),
                        .name = std::string(kTimeWindow),
                        .args = std::move(settings)});
}

absl::StatusOr<ExprPtr> BindOn(const Table& table, const Expr& expression,
                               const BindContext& bind_context) {
  const Scope scope = ScopeOf(table);
  return Binder(bind_context, scope, {}).Bind(expression);
}

absl::StatusOr<ExprPtr> BindDefinition(const Table& table, const std::string& sql,
                                       const BindContext& bind_context) {
  const absl::StatusOr<Expr> expression = ParseExpression(sql);
  absl::StatusOr<ExprPtr> bound =
      expression.ok() ? BindOn(table, *expression, bind_context) : expression.status();
  return bound.ok() ? bound : absl::Status(bound.status().code(), bound.status().message());
}

absl::StatusOr<ExprPtr> BindIndex(const IndexEntry& index, const Table& table,
                                  const BindContext& bind_context) {
  ASSIGN_OR_RETURN(const ExprPtr column, BindDefinition(table, index.sql, bind_context));
  ASSIGN_OR_RETURN(ExprPtr vector, bind_context.Apply({"VECTOR OF", {column}}));
  if (vector->has_call && vector->is_per_row()) return vector;
  return QueryError("an index is on the frame, or on a VECTOR that a function makes from one row, ",
                    "and not on ", index.sql);
}

}  // namespace viva
