#include "statements/statements.h"

#include <cmath>

#include "absl/strings/str_join.h"
#include "engine/result_data.h"
#include "plan/hints.h"
#include "plan/planner.h"
#include "sql/location.h"
#include "sql/printer.h"
#include "store/measurements.h"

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
                                const BindContext& bind_context) {
  std::vector<BoundHint> all;
  for (const HintEntry& other : table.hints) {
    absl::StatusOr<BoundHint> bound = BindHint(other, table, bind_context);
    if (bound.ok() && other.id != hint.id) all.push_back(*std::move(bound));
  }
  ASSIGN_OR_RETURN(all.emplace_back(), BindHint(hint, table, bind_context));
  std::vector<std::string> others = FindContradiction(all);
  // Others may have come to contradict each other as a function was replaced.
  if (std::erase(others, hint.name) == 0) return absl::OkStatus();
  return QueryError("it contradicts ", others.empty() ? "itself" : absl::StrJoin(others, " and "),
                    ": by that, a condition would imply its own opposite");
}

}  // namespace

absl::Status CreateHint(Session& session, const Name& table_name, const Name& name,
                        const Hint& given, bool or_replace, bool if_not_exists) {
  ASSIGN_OR_RETURN(HintEntry hint, ToHintEntry(name, given));
  return session.ChangeCatalog("create hint", [&](const Catalog& catalog, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(catalog, table_name));
    if (const absl::StatusOr<FoundHint> old = FindHint(catalog, name); old.ok()) {
      if (if_not_exists) return absl::OkStatus();
      if (!or_replace)
        return At(
            QueryError("there is already a hint ", hint.name, "; CREATE OR REPLACE replaces it"),
            name.position);
      hint.id = old->entry->id;
    }
    RETURN_IF_ERROR(Prefixed(CheckAgainstOthers(hint, *table, session.BindContextFor(catalog)),
                             "cannot create hint ", hint.name, ": "));
    edit.Put(ToEntry(hint, table->id));
    return absl::OkStatus();
  });
}

absl::Status DropHint(Session& session, const Name& name, bool if_exists) {
  return session.ChangeCatalog("drop hint", [&](const Catalog& catalog, CatalogEdit& edit) {
    const absl::StatusOr<FoundHint> found = FindHint(catalog, name);
    if (found.ok()) edit.Remove(found->entry->id);
    return if_exists ? absl::OkStatus() : found.status();
  });
}

static absl::StatusOr<Result> ShowHints(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  std::vector<std::vector<Value>> rows;
  for (const Table& table : catalog->tables) {
    for (const HintEntry& hint : table.hints) {
      const Mean error = Measurements(&session.store().statistics).ErrorOf(hint);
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

template <bool kIsExplicit>
Statement ParseCreateHint(const StatementParser& in) {
  const bool if_not_exists = in.tokens.Accept("IF NOT EXISTS");
  const Name name = in.tokens.ExpectName("a name for the hint");
  in.tokens.Expect("FOR");
  const Name table = in.ParseTable();
  in.tokens.Expect("AS");
  const Hint hint = in.query.ParseHint();
  return Defer(CreateHint, table, name, kIsExplicit ? hint.Explicit() : hint, in.or_replace,
               if_not_exists);
}

const bool kCreateHint =
    RegisterStatement({"CREATE HINT", "CREATE GENERAL HINT", "CREATE OR REPLACE HINT",
                       "CREATE OR REPLACE GENERAL HINT"},
                      ParseCreateHint<false>);
const bool kCreateExplicitHint = RegisterStatement(
    {"CREATE EXPLICIT HINT", "CREATE OR REPLACE EXPLICIT HINT"}, ParseCreateHint<true>);
const bool kDropHint = RegisterDrop("DROP HINT", DropHint);
const bool kShowHints = RegisterStatement("SHOW HINTS", ShowHints);

}  // namespace viva
