#include "plan/scope.h"

#include <algorithm>

#include "core/names.h"
#include "core/status.h"
#include "plan/nodes.h"

namespace viva {

const Scope::Source* Scope::FindSource(std::string_view name) const {
  const auto found = std::ranges::find_if(sources, [&](const Source& source) {
    return !source.hidden && absl::EqualsIgnoreCase(source.name, name);
  });
  return found == sources.end() ? nullptr : &*found;
}

const Scope::Source* Scope::Scanned() const {
  const auto found = std::ranges::find_if(sources, &Source::in_scan_order);
  return found == sources.end() ? nullptr : &*found;
}

ExprPtr Scope::FindStored(const Source& source, std::string_view name) const {
  for (std::size_t slot = source.begin; slot < source.end; ++slot) {
    if (!name.empty() && absl::EqualsIgnoreCase(columns[slot]->name, name)) return columns[slot];
  }
  return nullptr;
}

bool Scope::Has(const Source& source, std::string_view name) const {
  return !source.hidden &&
         (FindStored(source, name) || (source.table && FindNamed(source.table->columns, name)));
}

bool Scope::HasColumn(std::string_view name) const {
  return std::ranges::any_of(sources, [&](const Source& source) { return Has(source, name); });
}

absl::StatusOr<const Scope::Source*> Scope::SourceOf(std::string_view name) const {
  const Source* found = nullptr;
  for (const Source& source : sources) {
    if (!Has(source, name) || HasName(source.merged, name)) continue;
    if (found) {
      if (found->name.empty() || source.name.empty())
        return QueryError("two tables have a column \"", name,
                          "\"; give them aliases, and say which is meant");
      return QueryError("\"", name, "\" could be ", found->name, ".", name, " or ", source.name,
                        ".", name, "; say which");
    }
    found = &source;
  }
  if (!found) return UnknownName("column", name, ColumnNames());
  return found;
}

std::vector<std::string> Scope::ColumnNames(const Source* only) const {
  std::vector<std::string> names;
  for (const Source& source : only ? std::span(only, 1) : std::span(sources)) {
    if (source.hidden) continue;
    for (std::size_t slot = source.begin; slot < source.end; ++slot) {
      if (!columns[slot]->name.empty()) names.push_back(columns[slot]->name);
    }
    if (!source.table) continue;
    for (const VirtualColumn& column : source.table->columns) names.push_back(column.name);
    if (&source == Scanned()) names.emplace_back(kTimeWindow);
  }
  return names;
}

absl::StatusOr<ExprList> Scope::Star(std::string_view name) const {
  if (sources.empty()) return QueryError("SELECT * needs a FROM");
  const Source* only = name.empty() ? nullptr : FindSource(name);
  if (!only && !name.empty()) return UnknownNameAmong("table in FROM called", name, sources);
  ExprList all;
  for (const Source& source : only ? std::span(only, 1) : std::span(sources)) {
    for (std::size_t slot = source.begin; slot < source.end && !source.hidden; ++slot) {
      const std::string& column = columns[slot]->name;
      if (!column.empty() && (only || !HasName(source.merged, column)))
        all.push_back(columns[slot]);
    }
  }
  return all;
}

bool Scope::IsPerVideo(std::size_t slot) const {
  const Source* scanned = Scanned();
  return scanned && slot >= scanned->begin && slot < scanned->end &&
         viva::IsPerVideo(slot - scanned->begin);
}

ExprPtr MoveSlots(const ExprPtr& expr, absl::FunctionRef<std::size_t(std::size_t)> move) {
  return Rewrite(expr, [&](const ExprPtr& part) -> ExprPtr {
    if (!part->is_input() || part->slot >= kFirstElementSlot) return nullptr;
    return WithLabels(InputExpr(move(part->slot), {part->name, part->type}, part->costly),
                      part->labels);
  });
}

ExprPtr AsOuter(const ExprPtr& expr) {
  return MoveSlots(expr, [](std::size_t slot) { return slot + kOuterSlot; });
}

bool ReadsOuter(const ExprPtr& expr) { return ReadsSlotsFrom(expr, kOuterSlot); }

bool ReadsInner(const ExprPtr& expr) {
  return Contains(expr,
                  [](const BoundExpr& part) { return part.is_input() && part.slot < kOuterSlot; });
}

}  // namespace viva
