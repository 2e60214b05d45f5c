#include "plan/lineage.h"

#include <algorithm>
#include <ranges>

#include "core/corrections.h"
#include "plan/bound_select.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {

ExprPtr WithoutCorrections(const ExprPtr& expr) {
  return Rewrite(expr, [](const ExprPtr& part) {
    return IsCorrectedValue(*part) ? WithoutCorrections(part->args.back()) : nullptr;
  });
}

ExprPtr Lineage::Origin::Trace(const ExprPtr& expr) const {
  bool reads_more = !expr->is_per_row();
  const ExprPtr traced = Rewrite(WithoutCorrections(expr), [&](const ExprPtr& part) -> ExprPtr {
    const bool is_input = part->is_input();
    reads_more |= part->is_join_probe() || (is_input && !columns.contains(part->slot));
    if (reads_more) return part;
    return is_input ? columns.at(part->slot) : nullptr;
  });
  return reads_more || traced->node_count > kMaxExprNodes || traced->depth > kMaxExprDepth ? nullptr
                                                                                           : traced;
}

Lineage Lineage::Of(const Table& table) {
  if (table.corrections.empty()) return {};
  Origin origin{&table, kFrameSlot};
  for (const ExprPtr& column : FrameInputs(table)) origin.columns[column->slot] = column;
  return {{std::move(origin)}};
}

Lineage Lineage::Through(BoundSelect& select) const {
  // Where rows are grouped or deduplicated, an added output would change the groups.
  const bool keeps_rows = !select.distinct && select.group_by.empty() && !select.having.expr &&
                          std::ranges::none_of(select.AfterGrouping(), [](const auto* clause) {
                            return clause->expr->has_aggregate;
                          });
  ExprList outputs;
  for (const BoundSelect::Output& output : select.outputs) outputs.push_back(output.expr);
  const std::size_t named = outputs.size();

  Lineage next;
  for (const Origin& origin : origins) {
    Origin traced{origin.table};
    std::optional<std::size_t> frame;
    for (std::size_t slot = 0; slot < named; ++slot) {
      const ExprPtr column = origin.Trace(outputs[slot]);
      if (!column) continue;
      traced.columns[slot] = column;
      if (column->is_input() && column->slot == kFrameSlot) frame = slot;
    }
    if (traced.columns.empty()) continue;
    if (keeps_rows) frame = Intern(outputs, InputExpr(origin.frame, {"frame", Type::Image()}));
    if (!frame) continue;
    traced.frame = *frame;
    next.origins.push_back(std::move(traced));
  }
  for (std::size_t slot = 0; slot < named; ++slot) {
    next.labels[slot] = LabelsOf(*outputs[slot]);
    const ExprPtr test = keeps_rows ? IsCorrected(outputs[slot]) : nullptr;
    if (test) next.corrected.emplace(slot, Intern(outputs, test));
  }
  for (const ExprPtr& output : std::span(outputs).subspan(named))
    select.outputs.push_back({{output}, ""});
  return next;
}

void Lineage::Add(const Lineage& other, const std::vector<std::size_t>& slots) {
  for (const Origin& origin : other.origins) {
    Origin& moved = origins.emplace_back(Origin{origin.table, slots[origin.frame]});
    for (const auto& [slot, column] : origin.columns) moved.columns[slots[slot]] = column;
  }
  for (const auto& [slot, test] : other.corrected) corrected.emplace(slots[slot], slots[test]);
  for (const auto& [slot, own] : other.labels) {
    const auto [entry, is_new] = labels.try_emplace(slots[slot], own);
    if (!is_new) entry->second = UnionOf(entry->second, own);
  }
}

ExprPtr Lineage::IsCorrected(const ExprPtr& expr) const {
  ExprList tests;
  Walk(expr, [&](const ExprPtr& part) {
    if (!part->is_input()) return;
    const auto [begin, end] = corrected.equal_range(part->slot);
    for (const std::size_t slot : std::ranges::subrange(begin, end) | std::views::values)
      Intern(tests, IsTrue(InputExpr(slot, {"corrected", Type::Boolean()})));
  });
  return viva::IsCorrected(expr, std::move(tests));
}

}  // namespace viva
