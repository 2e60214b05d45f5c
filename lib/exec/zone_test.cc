#include "exec/zone_test.h"

#include <algorithm>
#include <array>

#include "exec/evaluator.h"
#include "exec/join_table.h"
#include "plan/lookups.h"
#include "plan/steps.h"

namespace viva {
namespace {

using Kind = Term::Kind;

bool MayHold(const Term& condition, const Column& values) {
  const Batch batch{values.size(), {values}};
  const Outcome test = Evaluator(batch, {}).Filter(condition, RowRange(0, batch.size));
  return !test.faults.empty() ||
         std::ranges::any_of(RowRange(0, batch.size),
                             [&](std::uint32_t row) { return test.values.IsTrue(row); });
}

bool ReadsOnlyLabels(const TermPtr& term) {
  if (term->IsScalar(".label") && term->args[0]->kind == Kind::kInput) return true;
  return term->kind != Kind::kInput && std::ranges::all_of(term->args, ReadsOnlyLabels);
}

// Whether the conjunct, over input 0 alone, holds for some value only if it does for one in the
// zone map.
bool HoldsAtWitness(const Term& conjunct, const Type& type) {
  if (type == Type::Text() || type == Type::Boolean()) return true;
  if (!type.is_list()) {
    const auto is_plain = [](const TermPtr& arg) {
      return arg->args.empty() || (arg->IsScalar("to_DOUBLE") && arg->args[0]->args.empty());
    };
    return std::ranges::any_of(std::array{"<", "<=", ">", ">="},
                               [&](auto name) { return conjunct.IsScalar(name); }) &&
           std::ranges::all_of(conjunct.args, is_plain) &&
           std::ranges::any_of(conjunct.args, &Term::is_constant);
  }
  if (!conjunct.IsScalar("any") || conjunct.args[0]->kind != Kind::kEach ||
      conjunct.args[0]->args.size() != 1)
    return false;
  const Term& each = *conjunct.args[0];
  // A label's best detection is the last to fall below a least score.
  const Term& list = each.args[0]->IsScalar("min_score") ? *each.args[0]->args[0] : *each.args[0];
  return list.kind == Kind::kInput && (type != Type::Detections() || ReadsOnlyLabels(each.body));
}

// Empty if the zone map cannot decide the conjunct, which is over input 0 alone.
ZoneTest TestFor(const TermPtr& conjunct, const Type& type) {
  if (HoldsAtWitness(*conjunct, type))
    return [conjunct](const Column& zone_map) { return MayHold(*conjunct, zone_map); };
  if (!conjunct->IsScalar("=") || !type.fields().empty()) return {};
  const bool constant_last = conjunct->args[1]->is_constant();
  const Column sought = conjunct->args[constant_last]->constant;
  if (sought.size() == 0 || conjunct->args[!constant_last]->kind != Kind::kInput) return {};
  return [sought](const Column& zone_map) {
    return Compare(zone_map, 0, sought, 0) <= 0 && Compare(sought, 0, zone_map, 1) <= 0;
  };
}

}  // namespace

ZoneTest ZoneTestFor(const TermPtr& filter, const TermPtr& subject) {
  std::vector<ZoneTest> tests;
  for (const TermPtr& conjunct : Conjuncts(filter)) {
    bool reads_subject = false;
    bool reads_more = HasLookup(conjunct);
    const TermPtr alone = Rewrite(conjunct, [&](const TermPtr& term) -> TermPtr {
      const bool is_subject = term->id == subject->id;
      reads_subject |= is_subject;
      reads_more |= !is_subject && (term->kind == Kind::kInput || term->kind == Kind::kCall);
      return is_subject ? InputTerm(0, {"", term->type}) : nullptr;
    });
    if (!reads_subject || reads_more || MayHold(*alone, Column::Repeat(subject->type, {}, 1)))
      continue;
    if (ZoneTest test = TestFor(alone, subject->type)) tests.push_back(std::move(test));
  }
  if (tests.empty()) return {};
  return [tests](const Column& zone_map) {
    return zone_map.size() == 0 ||
           std::ranges::all_of(tests, [&](const ZoneTest& test) { return test(zone_map); });
  };
}

}  // namespace viva
