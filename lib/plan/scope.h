#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "core/bound_expr.h"
#include "plan/lineage.h"
#include "store/catalog.h"

namespace viva {

// The most columns of a table, a select list, GROUP BY or ORDER BY.
inline constexpr std::size_t kMaxColumns = 2000;

inline bool HasName(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::any_of(
      names, [&](const auto& other) { return absl::EqualsIgnoreCase(other, name); });
}

// The names that FROM provides. The columns of its sources lie side by side.
struct Scope {
  struct Source {
    std::string name;  // What qualifies a column: the alias, or else the table's name.
    // Set if the columns are a table's stored ones, whose virtual columns are then in scope too.
    const Table* table = nullptr;
    bool in_scan_order = false;  // time_window needs this.
    std::size_t begin = 0;       // Slots.
    std::size_t end = 0;
    // If a left join may find no row of it, slot `end` is TRUE where it found one.
    bool has_presence = false;
    // The columns of a semi or anti join are hidden after its own condition.
    bool hidden = false;
    // The columns that USING has merged with an earlier source's.
    std::vector<std::string> merged;
  };

  // These three return null if there is no match. Scanned is the source in scan order.
  const Source* FindSource(std::string_view name) const;
  const Source* Scanned() const;
  ExprPtr FindStored(const Source& source, std::string_view name) const;

  // These four include virtual columns.
  bool Has(const Source& source, std::string_view name) const;
  bool HasColumn(std::string_view name) const;
  // Fails unless just one source has the column.
  absl::StatusOr<const Source*> SourceOf(std::string_view name) const;
  std::vector<std::string> ColumnNames(const Source* only = nullptr) const;

  // What `*` stands for or, with a name, `name.*`.
  absl::StatusOr<ExprList> Star(std::string_view name) const;
  // Whether the slot has one value for each video of the scanned table.
  bool IsPerVideo(std::size_t slot) const;

  std::vector<Source> sources;
  ExprList columns;  // The input for each slot.
  Lineage lineage;
};

// A condition between two sets of rows, such as a subquery's and those of the query around it,
// reads the outer ones this many slots further on.
inline constexpr std::size_t kOuterSlot = std::size_t{1} << 20;

// Gives each input the slot that `move` returns for its own. A lambda's element stays as it is.
ExprPtr MoveSlots(const ExprPtr& expr, absl::FunctionRef<std::size_t(std::size_t)> move);
ExprPtr AsOuter(const ExprPtr& expr);
bool ReadsOuter(const ExprPtr& expr);
bool ReadsInner(const ExprPtr& expr);

}  // namespace viva
