#include "exec/operators/zone_map_filter.h"

#include <algorithm>
#include <array>

#include "core/duplicate_boxes.h"
#include "exec/eval/evaluator.h"
#include "exec/operators/join_table.h"
#include "plan/join_probes.h"
#include "plan/nodes.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;

bool MayHold(const BoundExpr& condition, const Column& values) {
  const Batch batch{values.size(), {values}};
  const Outcome test = Evaluator(batch, {}).Filter(condition, RowRange(0, batch.size));
  return !test.faults.empty() || CountSet(test.values.Truths()) > 0;
}

bool ReadsOnlyLabels(const ExprPtr& expr) {
  if (expr->IsScalar(".label") && expr->args[0]->kind == Kind::kInput) return true;
  return expr->kind != Kind::kInput && std::ranges::all_of(expr->args, ReadsOnlyLabels);
}

// Whether the conjunct, which reads input 0 alone, can hold for a value of a chunk only if it holds
// for one of the values in the chunk's zone map.
bool IsDecidedByZoneMap(const BoundExpr& conjunct, const Type& type) {
  if (type == Type::Text() || type == Type::Boolean()) return true;
  if (!type.is_list()) {
    const auto is_plain = [](const ExprPtr& arg) {
      const bool widens = arg->traits.range == FunctionTraits::Range::kSame;
      return arg->args.empty() || (widens && arg->type.is_number() && arg->args[0]->args.empty());
    };
    return std::ranges::any_of(std::array{"<", "<=", ">", ">="},
                               [&](auto name) { return conjunct.IsScalar(name); }) &&
           std::ranges::all_of(conjunct.args, is_plain) &&
           std::ranges::any_of(conjunct.args, &BoundExpr::is_constant);
  }
  if (!conjunct.IsScalar("any") || conjunct.args[0]->kind != Kind::kEach ||
      conjunct.args[0]->args.size() != 1)
    return false;
  const BoundExpr& each = *conjunct.args[0];
  // A label's best detection is the last to fall below a least score.
  const BoundExpr* list = each.args[0].get();
  while (list->traits.is_score_threshold || list->IsScalar(kRespeltLabels))
    list = list->args[0].get();
  return list->kind == Kind::kInput && (type != Type::Detections() || ReadsOnlyLabels(each.body));
}

// A zone map has boxes of many frames, which must not be merged. Merging only drops detections, so
// a test for any of them can hold with it only where it holds without.
ExprPtr WithoutMerging(const ExprPtr& expr) {
  return Rewrite(expr, [](const ExprPtr& part) {
    return part->IsScalar(kMergedBoxes) ? WithoutMerging(part->args[0]) : nullptr;
  });
}

// Returns an empty test if a zone map cannot decide the conjunct, which reads input 0 alone.
ZoneTest TestFor(const ExprPtr& conjunct, const Type& type) {
  if (const ExprPtr unmerged = WithoutMerging(conjunct); IsDecidedByZoneMap(*unmerged, type))
    return [unmerged](const Column& zone_map) { return MayHold(*unmerged, zone_map); };
  if (!conjunct->IsScalar("=") || !type.fields().empty()) return {};
  const bool constant_last = conjunct->args[1]->is_constant();
  const Column sought = conjunct->args[constant_last]->constant;
  if (sought.size() == 0 || conjunct->args[!constant_last]->kind != Kind::kInput) return {};
  return [sought](const Column& zone_map) {
    return Compare(zone_map, 0, sought, 0) <= 0 && Compare(sought, 0, zone_map, 1) <= 0;
  };
}

}  // namespace

ZoneTest ZoneTestFor(const ExprPtr& filter, const ExprPtr& subject) {
  std::vector<ZoneTest> tests;
  for (const ExprPtr& conjunct : Conjuncts(filter)) {
    bool reads_subject = false;
    bool reads_more = HasJoinProbe(conjunct);
    const ExprPtr alone = Rewrite(conjunct, [&](const ExprPtr& expr) -> ExprPtr {
      const bool is_subject = expr->id == subject->id;
      reads_subject |= is_subject;
      reads_more |= !is_subject && (expr->kind == Kind::kInput || expr->kind == Kind::kCall);
      return is_subject ? InputExpr(0, {"", expr->type}) : nullptr;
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
