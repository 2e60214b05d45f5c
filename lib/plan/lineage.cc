#include "plan/lineage.h"

#include <algorithm>
#include <ranges>

#include "core/corrections.h"
#include "plan/bound_select.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {

TermPtr WithoutCorrections(const TermPtr& term) {
  return Rewrite(term, [](const TermPtr& part) {
    return IsCorrectedValue(*part) ? WithoutCorrections(part->args.back()) : nullptr;
  });
}

TermPtr Lineage::Origin::Trace(const TermPtr& term) const {
  bool reads_more = term->has_aggregate || term->has_over_or_unnest;
  const TermPtr traced = Rewrite(WithoutCorrections(term), [&](const TermPtr& part) -> TermPtr {
    const bool is_input = part->kind == Term::Kind::kInput;
    reads_more |= part->is_lookup() || (is_input && !columns.contains(part->slot));
    if (reads_more) return part;
    return is_input ? columns.at(part->slot) : nullptr;
  });
  return reads_more || traced->node_count > kMaxTermNodes || traced->depth > kMaxTermDepth ? nullptr
                                                                                           : traced;
}

Lineage Lineage::Of(const Table& table) {
  if (table.corrections.empty()) return {};
  Origin origin{&table, kFrameSlot};
  for (const TermPtr& column : ColumnsOf({.columns = FrameColumns(table)}))
    origin.columns[column->slot] = column;
  return {{std::move(origin)}};
}

Lineage Lineage::Through(BoundSelect& select) const {
  // Where rows are merged, one more output would change which are.
  const bool keeps_rows = !select.distinct && select.group_by.empty() && !select.having.term &&
                          std::ranges::none_of(select.AfterGrouping(), [](const auto* clause) {
                            return clause->term->has_aggregate;
                          });
  Terms outputs;
  for (const BoundSelect::Output& output : select.outputs) outputs.push_back(output.term);
  const std::size_t named = outputs.size();

  Lineage next;
  for (const Origin& origin : origins) {
    Origin traced{origin.table};
    std::optional<std::size_t> frame;
    for (std::size_t slot = 0; slot < named; ++slot) {
      const TermPtr column = origin.Trace(outputs[slot]);
      if (!column) continue;
      traced.columns[slot] = column;
      if (column->kind == Term::Kind::kInput && column->slot == kFrameSlot) frame = slot;
    }
    if (traced.columns.empty()) continue;
    if (keeps_rows) frame = Intern(outputs, InputTerm(origin.frame, {"frame", Type::Image()}));
    if (!frame) continue;
    traced.frame = *frame;
    next.origins.push_back(std::move(traced));
  }
  for (std::size_t slot = 0; slot < named; ++slot) {
    next.labels[slot] = LabelsOf(*outputs[slot]);
    const TermPtr test = keeps_rows ? IsCorrected(outputs[slot]) : nullptr;
    if (test) next.corrected.emplace(slot, Intern(outputs, test));
  }
  for (const TermPtr& output : std::span(outputs).subspan(named))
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

TermPtr Lineage::IsCorrected(const TermPtr& term) const {
  Terms tests;
  Walk(term, [&](const TermPtr& part) {
    if (part->kind != Term::Kind::kInput) return;
    const auto [begin, end] = corrected.equal_range(part->slot);
    for (const std::size_t slot : std::ranges::subrange(begin, end) | std::views::values)
      Intern(tests, IsTrue(InputTerm(slot, {"corrected", Type::Boolean()})));
  });
  return viva::IsCorrected(term, std::move(tests));
}

}  // namespace viva
