#include "plan/planner.h"

#include <algorithm>
#include <utility>

#include "core/names.h"
#include "core/status.h"
#include "core/values.h"
#include "plan/bound_select.h"
#include "plan/columns.h"
#include "plan/joins.h"
#include "plan/nodes.h"
#include "plan/table_functions/table_function.h"
#include "sql/location.h"

namespace viva {
namespace {

constexpr int kMaxSelects = 1000;
// The size limit for all clauses together, with virtual columns, aliases and WITH written out.
constexpr std::size_t kMaxStatementNodes = 10 * kMaxExprNodes;

// What the query around a SELECT learns of it.
struct Exposed {
  const Table* table = nullptr;  // Set if it gives a table's stored columns, as `SELECT *` does.
  Lineage lineage;
};

// The columns that Lineage adds have no name, and come last.
std::size_t NamedColumnsOf(const Plan& rows) {
  return std::ranges::count_if(rows.columns, [](const Field& one) { return !one.name.empty(); });
}

class Planner {
 public:
  Planner(const Catalog& catalog, const BindContext& bind_context)
      : catalog_(catalog), bind_context_(bind_context) {}

  absl::StatusOr<QueryPlan> PlanRoot(const QueryNode& query) && {
    is_estimated_ = query.settings.accuracy.error || query.settings.accuracy.relative_error;
    ASSIGN_OR_RETURN(Plan root, PlanSelect(query, nullptr));
    return std::move(join_probes_).Finish(std::move(root));
  }

 private:
  // `exposed` is null for the outermost SELECT.
  absl::StatusOr<Plan> PlanSelect(const QueryNode& query, Exposed* exposed) {
    Joins joins(bind_context_, join_probes_);
    ASSIGN_OR_RETURN(BoundSelect select, Bind(query, joins, nullptr));
    const bool star =
        query.select.empty() ||
        (query.select.size() == 1 && NodeOf(query.select[0]).kind == ExprNode::Kind::kStar);
    if (exposed) {
      *exposed = {star && query.from.size() == 1 ? joins.scope().sources[0].table : nullptr,
                  joins.scope().lineage.Through(select)};
    }
    return Finish(joins, std::move(select));
  }

  absl::StatusOr<BoundSelect> Bind(const QueryNode& query, Joins& joins, Binder* outer) {
    if (query.depth > kMaxNesting) return TooDeep();
    // WITH can name a query once and use it many times.
    selects_ += std::max<int>(1, static_cast<int>(query.from.size()));
    if (selects_ > kMaxSelects)
      return QueryError("the query is too large: written out, it has over ", kMaxSelects,
                        " SELECTs and joins");
    for (const SourceNode& source : query.from)
      RETURN_IF_ERROR(At(AddSource(source, joins), source.position));
    Binder binder = BinderFor(joins, query.select, outer);
    ASSIGN_OR_RETURN(BoundSelect select, BindSelect(query, binder));
    if (select.filter) nodes_ += select.filter->node_count;
    for (const ExprPtr& key : select.group_by) nodes_ += key->node_count;
    for (const auto* clause : select.AfterGrouping()) nodes_ += clause->expr->node_count;
    if (nodes_ <= kMaxStatementNodes) return select;
    return QueryError("the query is too large: written out, all its expressions have over ",
                      kMaxStatementNodes, " parts");
  }

  static absl::StatusOr<Plan> Finish(Joins& joins, BoundSelect select) {
    ExprList where = Conjuncts(select.filter);
    ASSIGN_OR_RETURN(Plan rows, joins.Finish(where));
    select.filter = Conjunction(std::move(where));
    return PlanSelectNodes(std::move(rows), joins.scope(), std::move(select));
  }

  Binder BinderFor(Joins& joins, std::span<const Expr> aliases = {}, Binder* outer = nullptr) {
    const auto subqueries = [this, &joins](const ExprNode& node, Binder& binder) {
      return BindSubquery(node, binder, joins);
    };
    return {bind_context_, joins.scope(), {aliases, subqueries, outer, false, &corrected_}};
  }

  absl::StatusOr<ExprPtr> BindSubquery(const ExprNode& node, Binder& outer, Joins& outer_joins) {
    if (!node.subquery->settings.empty()) return MisplacedSettings();
    ASSIGN_OR_RETURN(const Subquery subquery,
                     PlanSubquery(*node.subquery, outer, node.name == "EXISTS"));
    outer_joins.Correlate(subquery.side, subquery.condition);
    if (node.name == "EXISTS") return join_probes_.Exists(subquery.side, subquery.condition);
    if (subquery.outputs.size() != 1)
      return QueryError("this subquery must give one column, not ", subquery.outputs.size());
    if (node.name.empty())
      return join_probes_.Fetch(subquery.side, subquery.condition, subquery.outputs[0]);
    ASSIGN_OR_RETURN(const ExprPtr value, outer.Bind(node.args[0]));
    return BindIn(value, subquery, bind_context_, join_probes_);
  }

  absl::StatusOr<Subquery> PlanSubquery(const QueryNode& query, Binder& outer,
                                        bool only_existence) {
    Joins joins(bind_context_, join_probes_);
    ASSIGN_OR_RETURN(BoundSelect select, Bind(query, joins, &outer));
    const std::string name = query.from.empty() ? "" : query.from[0].name();
    ExprList own = Conjuncts(select.filter);
    Subquery subquery{.condition = TakeIf(own, ReadsOuter)};
    ExprList clauses = select.group_by;
    for (const BoundSelect::Clause* clause : select.AfterGrouping())
      clauses.push_back(clause->expr);
    if (std::ranges::any_of(clauses, ReadsOuter))
      return OutsideSubset("a column of the outer query anywhere but in a subquery's WHERE");
    if (subquery.condition.empty()) {
      const LabelSetPtr labels = LabelsOf(*select.outputs[0].expr);
      ASSIGN_OR_RETURN(Plan rows, Finish(joins, std::move(select)));
      subquery.outputs = ColumnsOf(rows);
      subquery.outputs[0] = WithLabels(subquery.outputs[0], labels);
      if (only_existence) rows = Then(std::move(rows), node::Limit{1});
      subquery.side = join_probes_.AddBuildSide(name, std::move(rows), {});
      return subquery;
    }

    const bool limits = select.limit.offset > 0 ||
                        (select.limit.count && (!only_existence || select.limit.count == 0));
    if (limits || select.distinct || select.having.expr || !select.group_by.empty() ||
        !std::ranges::all_of(clauses, &BoundExpr::is_per_row)) {
      return Prefixed(OutsideSubset("The subquery as it stands"),
                      "a subquery that reads the outer query cannot aggregate, unnest or limit its "
                      "rows; join with a grouped subquery instead. ");
    }
    for (const BoundSelect::Output& output : select.outputs)
      subquery.outputs.push_back(output.expr);
    ASSIGN_OR_RETURN(Plan rows, joins.Finish(own));
    subquery.side = join_probes_.AddBuildSide(name, std::move(rows), std::move(own));
    return subquery;
  }

  absl::Status AddSource(const SourceNode& node, Joins& joins) {
    Scope::Source source{node.name()};
    if (node.kind == SourceNode::Kind::kUnnest && !joins.scope().sources.empty()) {
      if (node.join != JoinKind::kInner)
        return OutsideSubset("any join but an inner one with unnest");
      ASSIGN_OR_RETURN(const ExprPtr list, BindList(node, BinderFor(joins)));
      RETURN_IF_ERROR(joins.AddUnnest(source.name, ElementName(node), list));
    } else {
      Exposed exposed;
      ASSIGN_OR_RETURN(Plan rows, PlanSource(node, exposed));
      source.table = exposed.table;
      source.in_scan_order = rows.Is<node::Scan>();
      if (node.column_names.size() > NamedColumnsOf(rows))
        return QueryError(node.column_names.size(), " names are given to ", NamedColumnsOf(rows),
                          " columns");
      for (std::size_t i = 0; i < node.column_names.size(); ++i)
        rows.columns[i].name = node.column_names[i];
      if (!node.column_names.empty())
        source = {node.name()};  // Virtual columns know the old names.
      source.merged = node.using_columns;
      RETURN_IF_ERROR(joins.Add(std::move(source), std::move(rows), exposed.lineage, node.join));
    }
    ASSIGN_OR_RETURN(const ExprList condition, BindJoinCondition(node, joins));
    return joins.On(condition, node.using_columns);
  }

  absl::StatusOr<ExprList> BindJoinCondition(const SourceNode& node, Joins& joins) {
    Binder binder = BinderFor(joins);
    if (node.on) {
      ASSIGN_OR_RETURN(const ExprPtr condition, binder.BindCondition(*node.on));
      if (condition->is_per_row()) return Conjuncts(condition);
      return At(
          QueryError(
              "ON tests single rows, so it cannot hold an aggregate, time_window, OVER or unnest"),
          NodeOf(*node.on).position);
    }
    ExprList condition;
    Scope earlier = joins.scope();
    earlier.sources.pop_back();
    for (const std::string& name : node.using_columns) {
      const bool orders = &name == &node.using_columns.back() &&
                          (node.join == JoinKind::kAsOf || node.join == JoinKind::kAsOfLeft);
      ASSIGN_OR_RETURN(const ExprPtr left, Binder(bind_context_, earlier, {}).BindColumn(name));
      ASSIGN_OR_RETURN(const ExprPtr right, binder.BindColumn(name, &joins.scope().sources.back()));
      if (!right->is_per_row()) return QueryError("USING cannot take ", name);
      ASSIGN_OR_RETURN(condition.emplace_back(),
                       bind_context_.Apply({orders ? ">=" : "=", {left, right}}));
    }
    return condition;
  }

  absl::StatusOr<Plan> PlanSource(const SourceNode& node, Exposed& exposed) {
    using enum SourceNode::Kind;
    if (node.window || node.sample || (node.at && !node.at->past))
      return QueryError("AT, a window and SAMPLE belong in a query, and not in this statement");
    if (node.kind == kValues || node.kind == kUnnest) return PlanValues(node);
    if (node.kind == kTableFunction) {
      ASSIGN_OR_RETURN(const Query expanded, ExpandTableFunction(node, catalog_, is_estimated_));
      return PlanSelect(NodeOf(expanded), &exposed);
    }
    if (node.kind == kSubqueries)
      return node.subqueries.size() == 1 ? PlanSelect(*node.subqueries[0], &exposed)
                                         : PlanUnion(node, exposed.lineage);
    ASSIGN_OR_RETURN(const Table* table, TableIn(catalog_, node));
    if (node.kind == kVideos)
      return Plan{node::Values{VideoRows(*table), table}, VideoColumns(*table)};
    exposed = {table, Lineage::Of(*table)};
    if (!table->corrections.empty() && std::ranges::count(corrected_, table) == 0)
      corrected_.push_back(table);
    return table->holds_video() ? Plan{node::Scan{table}, FrameColumns(*table)}
                                : Plan{node::Read{table}, table->fields};
  }

  static std::string ElementName(const SourceNode& unnest) {
    if (!unnest.column_names.empty()) return unnest.column_names[0];
    return unnest.alias.empty() ? "unnest" : unnest.alias;
  }

  static absl::StatusOr<ExprPtr> BindList(const SourceNode& unnest, Binder binder) {
    ASSIGN_OR_RETURN(ExprPtr list, binder.Bind(unnest.rows[0][0]));
    if (!list->type.is_list() || !list->is_per_row())
      return QueryError("unnest takes a list that is made from one row, not ",
                        list->type.ToString());
    return list;
  }

  // Each column is made as a list, and the lists are unnested side by side.
  absl::StatusOr<Plan> PlanValues(const SourceNode& node) {
    Joins nothing(bind_context_, join_probes_);
    ExprList lists;
    if (node.kind == SourceNode::Kind::kUnnest) {
      ASSIGN_OR_RETURN(lists.emplace_back(), BindList(node, BinderFor(nothing)));
    } else {
      ASSIGN_OR_RETURN(lists, BindColumnsOf(node.rows, nothing));
    }
    ASSIGN_OR_RETURN(Plan plan, ThenEvaluate({node::Values{{.size = 1}}}, nullptr, lists));
    node::Unnest unnest;
    ExprList elements;
    std::vector<Field> columns;
    for (const ExprPtr& list : ColumnsOf(plan)) {
      ASSIGN_OR_RETURN(unnest.exprs.emplace_back(), bind_context_.Apply({"FROM UNNEST", {list}}));
      const std::string name = node.kind == SourceNode::Kind::kUnnest
                                   ? ElementName(node)
                                   : absl::StrCat("col", list->slot);
      elements.push_back(InputExpr(lists.size() + list->slot,
                                   columns.emplace_back(Field{name, list->type.element()})));
    }
    plan = Then(std::move(plan), std::move(unnest));
    AppendAll(plan.columns, columns);
    return ThenEvaluate(std::move(plan), nullptr, elements);
  }

  absl::StatusOr<ExprList> BindColumnsOf(const std::vector<std::vector<Expr>>& rows,
                                         Joins& nothing) {
    if (rows.empty() || rows[0].empty() || rows[0].size() > kMaxColumns)
      return QueryError("VALUES needs a row, of 1 to ", kMaxColumns, " columns");
    std::vector<ExprList> columns(rows[0].size());
    for (const std::vector<Expr>& row : rows) {
      if (row.size() != columns.size())
        return QueryError("VALUES mixes rows of ", columns.size(), " and of ", row.size(),
                          " values");
      Binder binder = BinderFor(nothing);
      for (std::size_t i = 0; i < row.size(); ++i) {
        ASSIGN_OR_RETURN(columns[i].emplace_back(), binder.Bind(row[i]));
        if (!columns[i].back()->is_per_row())
          return QueryError("VALUES cannot hold an aggregate, OVER or unnest");
      }
    }
    ExprList lists;
    for (ExprList& column : columns) {
      ASSIGN_OR_RETURN(lists.emplace_back(),
                       bind_context_.Apply({"VALUES COLUMN", std::move(column)}));
    }
    return lists;
  }

  // The columns take the first query's names, and the types that all have in common.
  absl::StatusOr<Plan> PlanUnion(const SourceNode& node, Lineage& lineage) {
    Plan all{node::Union{}};
    std::size_t named = 0;
    std::vector<std::vector<std::size_t>> slots;  // Where each query's columns lie in the union.
    for (const auto& subquery : node.subqueries) {
      Exposed exposed;
      ASSIGN_OR_RETURN(all.inputs.emplace_back(), PlanSelect(*subquery, &exposed));
      const std::vector<Field>& columns = all.inputs.back().columns;
      if (all.inputs.size() == 1) named = NamedColumnsOf(all.inputs[0]);
      if (const std::size_t own = NamedColumnsOf(all.inputs.back()); own != named)
        return QueryError("UNION ALL joins ", named, " columns with ", own);
      slots.emplace_back();
      for (std::size_t i = 0; i < columns.size(); ++i) {
        // A column without a name is its own query's, and NULL in the rows of the others.
        const bool is_new = all.inputs.size() == 1 || i >= named;
        slots.back().push_back(is_new ? all.columns.size() : i);
        Field& column = is_new ? all.columns.emplace_back(columns[i]) : all.columns[i];
        const std::optional<Type> common = CommonType(column.type, columns[i].type);
        if (!common) {
          return QueryError("UNION ALL mixes ", column.type.ToString(), " and ",
                            columns[i].type.ToString(), " in column ", column.name);
        }
        column.type = *common;
      }
      for (Lineage::Origin& origin : exposed.lineage.origins) {
        // A frame that is selected shares its column with those of the other queries.
        if (origin.frame >= named) continue;
        slots.back().push_back(all.columns.size());
        all.columns.push_back({"", Type::Image()});
        ExprList outputs = ColumnsOf(all.inputs.back());
        outputs.push_back(outputs[std::exchange(origin.frame, outputs.size())]);
        ASSIGN_OR_RETURN(all.inputs.back(),
                         ThenEvaluate(std::move(all.inputs.back()), nullptr, outputs));
      }
      lineage.Add(exposed.lineage, slots.back());
    }
    for (Lineage::Origin& origin : lineage.origins) {
      std::erase_if(origin.columns, [&](const auto& column) {
        return column.second->type != all.columns[column.first].type;
      });
    }
    for (std::size_t i = 0; i < all.inputs.size(); ++i) {
      ExprList outputs;
      for (const Field& column : all.columns) outputs.push_back(ConstantExpr(column.type, {}));
      for (const ExprPtr& column : ColumnsOf(all.inputs[i]))
        outputs[slots[i][column->slot]] = column;
      ASSIGN_OR_RETURN(all.inputs[i],
                       ThenCast(std::move(all.inputs[i]), outputs, all.columns, bind_context_));
    }
    return all;
  }

  const Catalog& catalog_;
  const BindContext& bind_context_;
  JoinProbes join_probes_;
  std::vector<const Table*> corrected_;  // See Binder::Options.
  bool is_estimated_ = false;
  int selects_ = 0;
  std::size_t nodes_ = 0;
};

}  // namespace

absl::StatusOr<QueryPlan> PlanQuery(const Query& query, const Catalog& catalog,
                                    const BindContext& bind_context, const PlanOptions& options) {
  ASSIGN_OR_RETURN(QueryPlan plan, Planner(catalog, bind_context).PlanRoot(NodeOf(query)));
  RETURN_IF_ERROR(RunRules({NodeOf(query).settings, catalog, bind_context, options}, plan));
  return plan;
}

absl::StatusOr<Plan> ThenCast(Plan rows, ExprList outputs, std::span<const Field> columns,
                              const BindContext& bind_context) {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto cast =
        bind_context.Apply({"CAST LIKE", {outputs[i], ConstantExpr(columns[i].type, {})}});
    RETURN_IF_ERROR(Prefixed(cast.status(), "column ", columns[i].name, ": "));
    outputs[i] = *cast;
  }
  return ThenEvaluate(std::move(rows), nullptr, outputs);
}

absl::StatusOr<const Table*> FindTable(const Catalog& catalog, const Name& name) {
  if (const Table* table = FindNamed(catalog.tables, name.text)) return table;
  return At(UnknownNameAmong("table", name.text, catalog.tables), name.position);
}

absl::StatusOr<const Table*> TableIn(const Catalog& catalog, const SourceNode& source) {
  const auto find = source.kind == SourceNode::Kind::kVideos ? FindVideoTable : FindTable;
  const Name name{source.table, source.position};
  if (!source.at || !source.at->past) return find(catalog, name);
  const Catalog& then = *catalog.past.at(*source.at->past);
  const absl::StatusOr<const Table*> table = find(then, name);
  return table.ok()
             ? table
             : At(Prefixed(table.status(), "in version ", then.version, ": "), name.position);
}

absl::StatusOr<const Table*> FindVideoTable(const Catalog& catalog, const Name& name) {
  ASSIGN_OR_RETURN(const Table* table, FindTable(catalog, name));
  if (table->holds_video()) return table;
  return At(QueryError(table->name, " is an ordinary table, and has no videos"), name.position);
}

}  // namespace viva
