#include "database/hint_catalog.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "database/result_data.h"
#include "exec/measurements.h"
#include "plan/hints.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/printer.h"

namespace viva {
namespace {

absl::StatusOr<HintEntry> ToHintEntry(const Name& name, const Hint& hint) {
  RETURN_IF_ERROR(At(CheckName("hint", name.text), name.position));
  const bool is_stable = hint.kind() == Hint::Kind::kStable;
  HintEntry entry{.name = name.text,
                  .kind = std::string(kHintKinds.at(static_cast<std::size_t>(hint.kind()))),
                  .is_explicit = hint.is_explicit(),
                  .seconds = is_stable ? hint.stable_for() : hint.within()};
  if (is_stable && hint.within() != 0) return QueryError("STABLE takes no WITHIN");
  if (!std::isfinite(entry.seconds) || entry.seconds < 0 || (is_stable && entry.seconds == 0)) {
    return QueryError(
        is_stable ? "STABLE FOR takes over 0 seconds" : "WITHIN takes 0 seconds or more", ", not ",
        entry.seconds);
  }
  if (const std::optional<Expr>& a = hint.a()) {
    ASSIGN_OR_RETURN(entry.a, ToSql(*a));
  }
  ASSIGN_OR_RETURN(entry.b, ToSql(hint.b()));
  if (!IsUtf8(entry.a + entry.b)) return QueryError("a hint must be UTF-8 text");
  return entry;
}

absl::Status CheckAgainstOthers(const HintEntry& hint, const Table& table,
                                const Vocabulary& vocabulary) {
  std::vector<Rule> rules;
  for (const HintEntry& other : table.hints) {
    absl::StatusOr<Rule> rule = BindHint(other, table, vocabulary);
    if (rule.ok() && other.id != hint.id) rules.push_back(*std::move(rule));
  }
  ASSIGN_OR_RETURN(rules.emplace_back(), BindHint(hint, table, vocabulary));
  std::vector<std::string> others = FindContradiction(rules);
  // Others may have come to contradict each other as a function was replaced.
  if (std::erase(others, hint.name) == 0) return absl::OkStatus();
  return QueryError("it contradicts ", others.empty() ? "itself" : absl::StrJoin(others, " and "),
                    ": by that, a condition would imply its own opposite");
}

}  // namespace

absl::Status CreateHint(Session& session, const statement::CreateHint& create) {
  ASSIGN_OR_RETURN(HintEntry hint, ToHintEntry(create.name, create.hint));
  return session.store->catalog.Change(
      "create hint", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* table, FindVideoTable(catalog, create.table));
        if (const absl::StatusOr<FoundHint> old = FindHint(catalog, create.name); old.ok()) {
          if (create.if_not_exists) return absl::OkStatus();
          if (!create.or_replace)
            return At(QueryError("there is already a hint ", hint.name,
                                 "; CREATE OR REPLACE replaces it"),
                      create.name.position);
          hint.id = old->entry->id;
        }
        RETURN_IF_ERROR(Prefixed(
            CheckAgainstOthers(hint, *table,
                               session.VocabularyFor(catalog, FunctionCatalog::Use::kCheckTypes)),
            "cannot create hint ", hint.name, ": "));
        edit.Put(ToEntry(hint, table->id));
        return absl::OkStatus();
      });
}

absl::Status DropHint(Session& session, const statement::DropHint& drop) {
  return session.store->catalog.Change("drop hint", [&](const Catalog& catalog, CatalogEdit& edit) {
    const absl::StatusOr<FoundHint> found = FindHint(catalog, drop.hint);
    if (found.ok()) edit.Remove(found->entry->id);
    return drop.if_exists ? absl::OkStatus() : found.status();
  });
}

absl::StatusOr<Result> ShowHints(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    for (const HintEntry& hint : table.hints) {
      const Mean error = Measurements(session.store->statistics).ErrorOf(hint);
      rows.push_back({hint.name, table.name, hint.is_explicit ? "EXPLICIT" : "GENERAL", hint.kind,
                      AssertionOf(hint), error.count > 0 ? error.value_or(0) : Value()});
    }
  }
  const Type text = Type::Text();
  return MakeResult({{"name", text},
                     {"table_name", text},
                     {"scope", text},
                     {"kind", text},
                     {"definition", text},
                     {"error", Type::Double()}},
                    rows);
}

}  // namespace viva
