#include "plan/binder.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/strip.h"
#include "core/corrections.h"
#include "core/images.h"
#include "core/values.h"
#include "plan/columns.h"
#include "plan/steps.h"
#include "sql/lexer.h"
#include "sql/location.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace viva {
namespace {

using ExprKind = ExprNode::Kind;

absl::Status TooLarge() {
  return QueryError("the query is too large: written out, it has over ", kMaxTermNodes, " parts");
}

absl::Status MisplacedOver() {
  return QueryError(
      "FILTER follows an aggregate; OVER follows one too, or row_number, rank, dense_rank, lag or "
      "lead");
}

bool IsOperator(const ExprNode& node, std::string_view name) {
  return node.kind == ExprKind::kOperator && node.name == name;
}

TermPtr ShownAs(const TermPtr& term, absl::FunctionRef<std::string()> text) {
  constexpr std::size_t kLargestShown = 100;
  if (term->kind != Term::Kind::kScalar || !term->has_call || term->has_aggregate ||
      term->node_count > kLargestShown)
    return term;
  Term shown = *term;
  shown.written = text();
  return std::make_shared<const Term>(std::move(shown));
}

bool HasCorrections(const Table& table, const VirtualColumn& column) {
  return std::ranges::any_of(table.corrections, [&](const Correction& correction) {
    return absl::EqualsIgnoreCase(correction.column, column.name);
  });
}

Scope ScopeOf(const Table& table) {
  const Terms columns = ColumnsOf({.columns = StoredColumns(table)});
  return {
      {{table.name, &table, table.holds_video(), 0, columns.size()}}, columns, Lineage::Of(table)};
}

absl::StatusOr<TermPtr> BindLiteral(const Value& value, absl::TimeZone zone) {
  ASSIGN_OR_RETURN(const Type type, TypeOf(value));
  if (const auto* image = std::get_if<Image>(&value.variant());
      image && (image->width < 1 || image->height < 1 || !image->rgb || image->gpu))
    return QueryError("an image has no pixels in the host's memory");
  if (IsImage(type)) return PictureTerm(value);
  if (HoldsMedia(type)) return QueryError("audio or an image cannot be a constant");
  ASSIGN_OR_RETURN(const Value conformed, Conform(value, type, zone));
  return ConstantTerm(type, conformed);
}

}  // namespace

absl::StatusOr<TermPtr> Binder::Bind(const Expr& expr) {
  const ExprNode& node = NodeOf(expr);
  if (++nodes_ > kMaxTermNodes) return TooLarge();
  absl::StatusOr<TermPtr> term = ++depth_ > kMaxTermDepth ? TooDeep() : BindNode(node);
  if (term.ok() && (*term)->node_count <= kMaxTermNodes && node.kind != ExprKind::kColumn)
    term = AsCorrectedColumn(*term);
  --depth_;
  if (term.ok() && (*term)->node_count > kMaxTermNodes) term = TooLarge();
  if (term.ok() && (*term)->depth > kMaxTermDepth) term = TooDeep();
  // The offsets of a virtual column's definition are not those of the statement.
  return term.ok() || defining_ ? term : At(term.status(), node.position);
}

absl::StatusOr<TermPtr> Binder::BindCondition(const Expr& expr) {
  return Bind(MakeExpr({.kind = ExprKind::kOperator,
                        .name = "AND",
                        .args = {expr},
                        .position = NodeOf(expr).position}));
}

absl::StatusOr<TermPtr> Binder::BindNode(const ExprNode& node) {
  switch (node.kind) {
    case ExprKind::kLiteral: return BindLiteral(node.value, vocabulary_.zone);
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

absl::StatusOr<TermPtr> Binder::BindApart(const Expr& expr) {
  Terms outer = std::exchange(elements_, {});
  absl::StatusOr<TermPtr> term = Bind(expr);
  elements_ = std::move(outer);
  return term;
}

absl::StatusOr<TermPtr> Binder::BindSubquery(const ExprNode& node) {
  if (!options_.subqueries || defining_) return QueryError("a subquery cannot stand here");
  // Written twice, it is one term, as GROUP BY needs it to be.
  const absl::StatusOr<std::string> sql = ToSql(MakeExpr(node));
  if (!sql.ok() || !elements_.empty()) return options_.subqueries(node, *this);
  if (const auto bound = subqueries_.find(*sql); bound != subqueries_.end()) return bound->second;
  ASSIGN_OR_RETURN(const TermPtr term, options_.subqueries(node, *this));
  return subqueries_[*sql] = term;
}

TermPtr Binder::FindElement(std::string_view name) const {
  const auto element = std::find_if(elements_.rbegin(), elements_.rend(), [&](const TermPtr& term) {
    return absl::EqualsIgnoreCase(term->name, name);
  });
  return element == elements_.rend() ? nullptr : *element;
}

bool Binder::Reaches(std::string_view name) const {
  const auto is_alias = [&](const Expr& item) {
    return absl::EqualsIgnoreCase(NodeOf(item).alias, name);
  };
  return FindElement(name) || scope_.HasColumn(name) ||
         std::ranges::any_of(options_.aliases, is_alias) || scope_.FindSource(name) ||
         (options_.outer && options_.outer->Reaches(name));
}

absl::StatusOr<TermPtr> Binder::BindName(const std::string& name) {
  if (TermPtr element = FindElement(name)) return element;
  if (defining_ || scope_.HasColumn(name)) return BindColumn(name, defining_);
  if (absl::EqualsIgnoreCase(name, kTimeWindow)) return BindTimeWindow({});
  if (absl::StatusOr<TermPtr> aliased = BindAlias(name); !aliased.ok() || *aliased) return aliased;
  if (options_.outer && options_.outer->Reaches(name)) {
    ASSIGN_OR_RETURN(const TermPtr term, options_.outer->BindName(name));
    return AsOuter(term);
  }
  std::vector<std::string> known = scope_.ColumnNames();
  for (const Expr& item : options_.aliases) {
    const std::string& alias = NodeOf(item).alias;
    if (!alias.empty() && !absl::EqualsIgnoreCase(alias, name)) known.push_back(alias);
  }
  return UnknownName("column", name, known);
}

absl::StatusOr<TermPtr> Binder::BindAlias(const std::string& name) {
  for (const Expr& item : options_.aliases) {
    if (!absl::EqualsIgnoreCase(NodeOf(item).alias, name)) continue;
    const auto [entry, is_new] = expanded_.try_emplace({&item, nullptr});
    if (entry->second) return entry->second;
    if (!is_new) continue;  // It cannot refer to itself.
    ASSIGN_OR_RETURN(const TermPtr term, BindApart(item));
    return expanded_[{&item, nullptr}] = term;
  }
  return nullptr;
}

absl::StatusOr<TermPtr> Binder::BindColumn(const std::string& name, const Scope::Source* source) {
  if (!source) {
    ASSIGN_OR_RETURN(source, scope_.SourceOf(name));
  }
  // A definition gets a copy, by which grouping tells its `duration` from the statement's.
  if (const TermPtr column = scope_.FindStored(*source, name))
    return defining_ ? std::make_shared<const Term>(*column) : column;
  const VirtualColumn* column = source->table ? FindNamed(source->table->columns, name) : nullptr;
  if (!column) {
    if (source == scope_.Scanned() && absl::EqualsIgnoreCase(name, kTimeWindow))
      return BindTimeWindow({});
    return UnknownName("column", name, scope_.ColumnNames(source));
  }
  ASSIGN_OR_RETURN(TermPtr term, Expand(*column, *source));
  if (defining_ || !source->has_presence) return term;
  return OnlyIf(scope_.columns[source->end], term);
}

absl::StatusOr<TermPtr> Binder::Expand(const VirtualColumn& column, const Scope::Source& source) {
  if (const auto [entry, is_new] = expanded_.try_emplace({&column, &source}); !is_new) {
    if (entry->second) return entry->second;
    return QueryError("column ", column.name, " is defined by itself");
  }
  const Scope::Source* outer = std::exchange(defining_, &source);
  const absl::StatusOr<Expr> definition = ParseExpression(column.sql);
  absl::StatusOr<TermPtr> term =
      definition.ok() ? BindApart(*definition) : QueryError(definition.status().message());
  if (term.ok() && !options_.is_literal && HasCorrections(*source.table, column))
    term = WithCorrections(*term, scope_.columns[source.begin + kFrameSlot], *source.table, column);
  defining_ = outer;
  RETURN_IF_ERROR(outer ? term.status()
                        : Prefixed(term.status(), "in the definition of ", column.name, ": "));
  return expanded_[{&column, &source}] = ShownAs(*term, [&] { return column.name; });
}

absl::StatusOr<TermPtr> Binder::WithCorrections(const TermPtr& term, const TermPtr& frame,
                                                const Table& table,
                                                const VirtualColumn& column) const {
  return vocabulary_.Apply({std::string(kWithCorrections),
                            {term, frame, ConstantTerm(Type::Text(), table.name),
                             ConstantTerm(Type::Text(), column.name)}},
                           &table);
}

absl::StatusOr<TermPtr> Binder::AsCorrectedColumn(const TermPtr& term) {
  const bool may_be_one =
      !scope_.lineage.origins.empty() || (options_.corrected && !options_.corrected->empty());
  if (options_.is_literal || !may_be_one || term->args.empty() || IsCorrectedValue(*term))
    return term;
  if (options_.outer && ReadsOuter(term) && !ReadsInner(term)) {
    const TermPtr own = MoveSlots(term, [](std::size_t slot) { return slot - kOuterSlot; });
    ASSIGN_OR_RETURN(const TermPtr corrected, options_.outer->AsCorrectedColumn(own));
    return AsOuter(corrected);
  }

  // A row of a UNION ALL is from one of several reads, so each is a branch of one CASE.
  Terms branches;
  std::set<const Table*> matched;
  const auto add = [&](const Table& table, const TermPtr& traced, const TermPtr& frame) {
    const VirtualColumn* column = traced ? FindCorrected(table, traced) : nullptr;
    if (!column) return absl::OkStatus();
    matched.insert(&table);
    const auto expansion = expanded_.find({column, defining_});
    if (expansion != expanded_.end() && !expansion->second) return absl::OkStatus();
    const absl::StatusOr<TermPtr> corrected = WithCorrections(term, frame, table, *column);
    if (corrected.ok()) std::copy_n((*corrected)->args.begin(), 2, std::back_inserter(branches));
    return corrected.status();
  };
  for (const Lineage::Origin& origin : scope_.lineage.origins)
    RETURN_IF_ERROR(add(*origin.table, origin.Trace(term), scope_.columns[origin.frame]));
  // A frame that came through an aggregate or a list still tells, row by row, whose it is.
  if (const TermPtr frame = options_.corrected ? UntracedFrameIn(term) : nullptr) {
    const TermPtr stored = InputTerm(kFrameSlot, {"frame", Type::Image()});
    bool reads_more = false;
    const TermPtr traced = Rewrite(WithoutCorrections(term), [&](const TermPtr& part) {
      reads_more |= part->id != frame->id && part->kind == Term::Kind::kInput;
      return part->id == frame->id ? stored : nullptr;
    });
    for (const Table* table : *options_.corrected) {
      if (!reads_more && !matched.contains(table)) RETURN_IF_ERROR(add(*table, traced, frame));
    }
  }
  if (branches.empty()) return term;
  branches.push_back(term);
  return vocabulary_.Apply({"CASE", std::move(branches)});
}

TermPtr Binder::UntracedFrameIn(const TermPtr& term) const {
  TermPtr frame;
  for (const TermPtr& call : term->has_call ? CallsIn({term}) : Terms()) {
    const auto image = std::ranges::find(call->args, Type::Image(), &Term::type);
    if (!frame && image != call->args.end()) frame = *image;
  }
  const auto is_stored_in = [&](const Scope::Source& source) {
    return source.table && frame->kind == Term::Kind::kInput &&
           frame->slot == source.begin + kFrameSlot;
  };
  return frame && std::ranges::none_of(scope_.sources, is_stored_in) ? frame : nullptr;
}

const VirtualColumn* Binder::FindCorrected(const Table& table, const TermPtr& definition) {
  if (!definition->has_call) return nullptr;
  const auto [entry, is_new] = corrected_.try_emplace(&table);
  std::map<std::string, const VirtualColumn*>& columns = entry->second;
  if (is_new) {
    const Scope scope = ScopeOf(table);
    Binder literal(vocabulary_, scope, {.is_literal = true});
    for (const VirtualColumn& column : table.columns) {
      if (!HasCorrections(table, column)) continue;
      // A column that only names another has corrections of its own, which are not that one's.
      const absl::StatusOr<Expr> written = ParseExpression(column.sql);
      if (!written.ok() || NodeOf(*written).kind == ExprKind::kColumn) continue;
      const absl::StatusOr<TermPtr> meaning = literal.BindColumn(column.name);
      if (meaning.ok()) columns.try_emplace((*meaning)->id, &column);
    }
  }
  const auto found = columns.find(definition->id);
  return found == columns.end() ? nullptr : found->second;
}

absl::StatusOr<TermPtr> Binder::BindField(const ExprNode& node) {
  const ExprNode& parent = NodeOf(node.args[0]);
  if (parent.kind == ExprKind::kColumn && !FindElement(parent.name)) {
    const Scope::Source* source = scope_.FindSource(parent.name);
    if (defining_)
      source = absl::EqualsIgnoreCase(parent.name, defining_->table->name) ? defining_ : nullptr;
    const bool is_column = scope_.HasColumn(parent.name);
    if (source && (scope_.Has(*source, node.name) || !is_column))
      return BindColumn(node.name, source);
    const auto is_struct = [&] {
      const absl::StatusOr<TermPtr> column = BindColumn(parent.name);
      return !column.ok() || (*column)->type.is_struct();
    };
    if (!defining_ && options_.outer && options_.outer->Reaches(parent.name) &&
        !(is_column && is_struct())) {
      ASSIGN_OR_RETURN(const TermPtr term, options_.outer->BindField(node));
      return AsOuter(term);
    }
  }
  ASSIGN_OR_RETURN(const TermPtr term, Bind(node.args[0]));
  return vocabulary_.Apply({".", {term, ConstantTerm(Type::Text(), node.name)}});
}

absl::StatusOr<TermPtr> Binder::BindLambda(const ExprNode& lambda, const TermPtr& list) {
  if (!list->type.is_list())
    return QueryError("a lambda goes over a list, not over ", list->type.ToString());
  return EachTerm(list, NodeOf(lambda.args[0]).name, [&](const TermPtr& element) {
    elements_.push_back(element);
    absl::StatusOr<TermPtr> body = Bind(lambda.args[1]);
    elements_.pop_back();
    return body;
  });
}

absl::StatusOr<TermPtr> Binder::BindOver(const ExprNode& node) {
  ASSIGN_OR_RETURN(const TermPtr call, BindCall(NodeOf(node.args[0]), {.has_over = true}));
  if (call->kind != Term::Kind::kAggregate && call->kind != Term::Kind::kOver)
    return MisplacedOver();
  Term term = *call;
  term.kind = Term::Kind::kOver;
  OverClause& over = term.over;
  over.arguments = term.args.size();
  for (const Expr& keys : std::span(node.args).subspan(1, 2)) {
    for (const Expr& key : NodeOf(keys).args) {
      ASSIGN_OR_RETURN(term.args.emplace_back(), Bind(key));
    }
  }
  for (const Expr& key : NodeOf(node.args[2]).args)
    over.order.push_back({NodeOf(key).descending, NodeOf(key).nulls_first});
  if (std::ranges::any_of(term.args, &Term::has_over_or_unnest)) {
    return QueryError("OVER and unnest cannot stand inside a function with OVER; use a subquery");
  }
  const ExprNode& frame = NodeOf(node.args[3]);
  over.rows = frame.name == "ROWS";
  for (const auto& [side, bound] : {std::pair(0, &over.from), std::pair(1, &over.to)}) {
    const Value& given = NodeOf(frame.args[side]).value;
    if (given.is_null()) continue;
    const double offset = bound->emplace(given.As<double>() + 0.0);
    if (!std::isfinite(offset) || (over.rows && offset != std::floor(offset))) {
      return QueryError("a frame's bound must be finite and, in ROWS, whole");
    }
    if (!over.rows && offset != 0 &&
        (over.order.size() != 1 ||
         !(term.args.back()->type.is_number() || term.args.back()->type == Type::Timestamp()))) {
      return QueryError(
          "RANGE with a distance needs one ORDER BY key, which is a number or a TIMESTAMP");
    }
  }
  return MakeTerm(std::move(term));
}

absl::StatusOr<TermPtr> Binder::BindCall(const ExprNode& node, CallSite site) {
  if (IsOperator(node, "FILTER") && !site.filter) {
    ASSIGN_OR_RETURN(site.filter, BindCondition(node.args[1]));
    return BindCall(NodeOf(node.args[0]), std::move(site));
  }
  if ((site.filter || site.has_over) && node.kind != ExprKind::kCall) return MisplacedOver();
  if (IsOperator(node, "LAMBDA"))
    return QueryError("a lambda is the second argument of list_transform or list_filter");
  const bool is_time_window = absl::EqualsIgnoreCase(node.name, kTimeWindow);
  const std::string_view name = absl::StripPrefix(node.name, kSystemPrefix);
  if (!is_time_window && !vocabulary_.registry.contains(name)) return vocabulary_.Call({node.name});
  site.name = name;
  site.distinct = node.distinct;
  const bool counts_rows = absl::EqualsIgnoreCase(name, "count") && !node.distinct &&
                           node.args.size() == 1 && NodeOf(node.args[0]).kind == ExprKind::kStar;
  const bool is_built_in = counts_rows || name != node.name ||
                           !vocabulary_.registry.contains(absl::StrCat(kSystemPrefix, name));
  for (const Expr& arg : counts_rows ? std::span<const Expr>() : node.args) {
    const bool is_lambda = IsOperator(NodeOf(arg), "LAMBDA") && site.args.size() == 1;
    site.has_lambda |= is_lambda;
    const bool names_model = is_built_in && absl::EqualsIgnoreCase(name, "classify") &&
                             site.args.size() == 2 && NodeOf(arg).kind == ExprKind::kColumn &&
                             vocabulary_.registry.contains(NodeOf(arg).name);
    ASSIGN_OR_RETURN(const TermPtr term, is_lambda
                                             ? BindLambda(NodeOf(arg), site.args[0])
                                             : Bind(names_model ? Lit(NodeOf(arg).name) : arg));
    const std::string& parameter = NodeOf(arg).argument_name;
    if (parameter.empty() || node.kind == ExprKind::kOperator) {
      if (!site.named.empty()) return QueryError("arguments without a name must come first");
      site.args.push_back(term);
    } else if (!site.named.emplace(parameter, term).second) {
      return QueryError("argument ", parameter, " is given twice");
    }
  }
  if (is_time_window) return BindTimeWindow(site);
  const Table* table = TableReadBy(site.args);
  ASSIGN_OR_RETURN(TermPtr term, counts_rows || name != node.name ? vocabulary_.Apply(site, table)
                                                                  : vocabulary_.Call(site, table));
  if (is_built_in && absl::EqualsIgnoreCase(name, "corrected")) {
    if (TermPtr test = scope_.lineage.IsCorrected(site.args[0])) return test;
  }
  if (std::ranges::count(site.args, term) != 0) return term;
  return ShownAs(term, [&] { return ToSql(MakeExpr(node)).value_or(""); });
}

const Table* Binder::TableReadBy(const Terms& terms) const {
  if (vocabulary_.past.empty()) return nullptr;
  for (const TermPtr& term : terms) {
    for (const Scope::Source& source : scope_.sources) {
      const auto is_its = [&](const Term& part) {
        return part.kind == Term::Kind::kInput && source.begin <= part.slot &&
               part.slot < source.end;
      };
      if (Contains(term, is_its)) return source.table;
    }
  }
  return nullptr;
}

absl::StatusOr<TermPtr> Vocabulary::Apply(CallSite site, const Table* table) const {
  const auto then = past.find(table);
  std::string replaced = absl::StrCat(kSystemPrefix, site.name);
  if ((then == past.end() ? registry : *then->second).contains(replaced))
    site.name = std::move(replaced);
  return Call(std::move(site), table);
}

absl::StatusOr<TermPtr> Vocabulary::Call(CallSite site, const Table* table) const {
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

absl::StatusOr<TermPtr> Binder::BindTimeWindow(const CallSite& site) const {
  if (!scope_.Scanned()) {
    return QueryError(
        "time_window merges the rows of a video table, so it belongs in the SELECT that reads one");
  }
  if (!site.args.empty() || site.distinct || site.filter)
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

absl::StatusOr<TermPtr> BindOn(const Table& table, const Expr& expression,
                               const Vocabulary& vocabulary) {
  const Scope scope = ScopeOf(table);
  return Binder(vocabulary, scope, {}).Bind(expression);
}

absl::StatusOr<TermPtr> BindDefinition(const Table& table, const std::string& sql,
                                       const Vocabulary& vocabulary) {
  const absl::StatusOr<Expr> expression = ParseExpression(sql);
  absl::StatusOr<TermPtr> term =
      expression.ok() ? BindOn(table, *expression, vocabulary) : expression.status();
  return term.ok() ? term : absl::Status(term.status().code(), term.status().message());
}

}  // namespace viva
