// Puts what hints say in the place of costly expressions, and gives searches their PROXY hints.
// It follows the searches and sampling, and changes the answer if a hint is wrong.

#include <algorithm>
#include <map>
#include <memory>

#include "plan/columns.h"
#include "plan/node_hinter.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

// Follows the rows of one scan through a plan, and hints each node that they reach.
class ScanHinter {
 public:
  ScanHinter(const node::Scan& scan, std::span<const BoundHint> hints,
             const BindContext& bind_context, QueryPlan& plan)
      : scan_(scan), hints_(hints), bind_context_(bind_context), plan_(plan) {}

  absl::Status Run() {
    Follow(plan_.root);
    for (std::size_t side = 0; side < plan_.build_sides.size(); ++side) FollowSide(side);
    return status_;
  }

 private:
  // FollowSide and Follow return the lineage of the plan's columns; see NodeHinter.
  const ExprList& FollowSide(std::size_t side) {
    if (!build_sides_.contains(side))
      build_sides_.emplace(side, Follow(plan_.build_sides[side].rows));
    return build_sides_.at(side);
  }

  ExprList Follow(Plan& plan) {
    ExprList lineage;
    for (Plan& input : plan.inputs) lineage = Follow(input);
    if (std::get_if<node::Scan>(&plan.node) == &scan_) lineage = ColumnsOf(plan);
    if (auto* evaluate = std::get_if<node::Evaluate>(&plan.node))
      lineage = Hint(*evaluate, lineage);
    if (const auto* join = std::get_if<node::Join>(&plan.node))
      AppendAll(lineage, FollowSide(plan_.join_probes[join->join_probe].side));
    if (plan.Is<node::Aggregate, node::Estimate, node::MergeWindows, node::Union>())
      lineage.clear();
    while (lineage.size() < plan.columns.size())
      lineage.push_back(Foreign(plan.columns[lineage.size()].type));
    lineage.resize(plan.columns.size());
    return lineage;
  }

  ExprList Hint(node::Evaluate& evaluate, const ExprList& inputs) {
    if (std::ranges::all_of(inputs, ReadsOuter)) return {};
    ExprList lineage;
    for (const ExprPtr& output : evaluate.outputs) {
      const bool is_plain = !ReadsSlotsFrom(output, inputs.size());
      ExprPtr lifted = is_plain ? Substitute(output, inputs) : nullptr;
      lineage.push_back(lifted && lifted->node_count < kMaxExprNodes ? lifted
                                                                     : Foreign(output->type));
    }
    NodeHinter(*scan_.table, hints_, bind_context_, inputs, evaluate).Apply();
    for (const ExprPtr& expr : ExprsOf(evaluate)) {
      if (expr->node_count > kMaxExprNodes)
        status_ = QueryError("with its hints written out, the query is too large");
    }
    std::vector<Field> columns;
    for (const ExprPtr& input : inputs) columns.push_back({"", input->type});
    SetFrameSlot(evaluate, columns);
    return lineage;
  }

  ExprPtr Foreign(const Type& type) { return InputExpr(next_foreign_slot_++, {"", type}); }

  const node::Scan& scan_;
  const std::span<const BoundHint> hints_;
  const BindContext& bind_context_;
  QueryPlan& plan_;
  std::map<std::size_t, ExprList> build_sides_;
  std::size_t next_foreign_slot_ = 2 * kOuterSlot;
  absl::Status status_;
};

// Binds the table's hints that the statement may use, and adds those that they imply.
absl::StatusOr<std::vector<BoundHint>> UsableHints(const Table& table, const RuleContext& context) {
  const std::optional<HintNames>& general = context.options.general_hints;
  std::vector<BoundHint> hints;
  for (const HintEntry& hint : table.hints) {
    const bool named = IsNamed(context.settings, hint.name);
    if (!named && (hint.is_explicit || (general && !general->contains(hint.name)))) continue;
    absl::StatusOr<BoundHint> bound = BindHint(hint, table, context.bind_context);
    // A general hint whose function is gone is no reason to fail a query.
    if (!bound.ok() && !named && bound.status().code() != kStopped) continue;
    RETURN_IF_ERROR(Prefixed(bound.status(), "in hint ", hint.name, ": "));
    bound->named = named;
    hints.push_back(*std::move(bound));
  }
  AddImplied(table, context.options.forward_only, hints);
  return hints;
}

void AddProxies(const SampledScan& found, std::span<const BoundHint> hints,
                const BindContext& bind_context) {
  const Table& table = *found.scan->table;
  const ExprList stored = FrameInputs(table);
  for (const auto [proxy, helps_to_pass] :
       NodeHinter(table, hints, bind_context, stored, *found.evaluate).FindProxies()) {
    node::Evaluate scoring;
    const ExprPtr score = NodeHinter(table, hints, bind_context, stored, scoring).PremiseOf(*proxy);
    scoring.outputs = {NullOnError(score)};
    const std::string& hint = proxy->names[0];
    found.scan->proxies.push_back(
        {"hint " + hint,
         std::make_shared<node::Evaluate>(Standalone(std::move(scoring), kFrameSlot)), hint,
         proxy->named, helps_to_pass});
  }
}

}  // namespace

absl::Status SubstituteHints(const RuleContext& context, QueryPlan& plan) {
  const auto& [settings, catalog, bind_context, options] = context;
  for (const std::string& name : settings.hints)
    RETURN_IF_ERROR(FindHint(catalog, {name}).status());
  if (settings.no_hints) {
    return settings.hints.empty() ? absl::OkStatus()
                                  : QueryError("USING NO HINTS cannot stand beside USING HINT");
  }
  for (Plan* part : AllNodes(plan)) {
    auto* scan = std::get_if<node::Scan>(&part->node);
    if (!scan) continue;
    ASSIGN_OR_RETURN(const std::vector<BoundHint> hints, UsableHints(*scan->table, context));
    if (hints.empty()) continue;
    const std::vector<SampledScan> sampled = SampledScansIn(plan);
    const auto own = std::ranges::find(sampled, scan, &SampledScan::scan);
    if (own != sampled.end()) AddProxies(*own, hints, bind_context);
    RETURN_IF_ERROR(ScanHinter(*scan, hints, bind_context, plan).Run());
  }
  return absl::OkStatus();
}

}  // namespace viva
