#include "plan/step_hinter.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/str_join.h"
#include "core/corrections.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

using enum Hint::Kind;
using Policy = Inference::Policy;

// Hints that all imply each other could be applied in any order. Past these, general ones are not.
constexpr std::size_t kMostHintsAPath = 4;
constexpr std::size_t kMostInferences = 48;

bool HasText(const std::vector<std::string>& texts, const std::string& text) {
  return std::ranges::count(texts, text) != 0;
}

// Whether the target takes a call that the premise does not.
bool MaySave(const Rule& rule) {
  if (rule.seconds > 0) return rule.target->has_call;
  return CallsIn({rule.premise, rule.target}).size() > CallsIn({rule.premise}).size();
}

}  // namespace

StepHinter::StepHinter(const Table& table, std::span<const Rule> rules,
                       const Vocabulary& vocabulary, Terms lineage, step::Evaluate& step)
    : table_(table),
      rules_(rules),
      vocabulary_(vocabulary),
      lineage_(std::move(lineage)),
      step_(step) {
  for (const step::Probe& probe : step.probes)
    lineage_.push_back(InputTerm(kOuterSlot + probe.slot, {}));
  // The last rule for a target is asked first: named ones, and then those that skip a link.
  for (const bool named : {false, true}) {
    for (const Rule& rule : rules) {
      if (rule.named == named) by_target_.emplace(MeaningOf(rule.target), &rule);
    }
  }
}

void StepHinter::Apply() {
  for (const TermPtr& root : TermsOf(step_)) {
    Walk(root, [&](const TermPtr& term) {
      if (term->type == Type::Boolean()) in_step_.push_back(Lift(term));
    });
  }
  const std::size_t earlier_probes = step_.probes.size();
  if (step_.filter) step_.filter = Hinted(step_.filter, {});
  for (TermPtr& output : step_.outputs) output = Hinted(output, {});
  for (step::Probe& probe : std::span(step_.probes).subspan(earlier_probes)) {
    Terms wanted = Conjuncts(probe.wanted);
    wanted.insert(wanted.begin(), MayPass(step_.filter, probe.slot));
    probe.wanted = Conjunction(std::move(wanted));
  }
}

std::map<const Rule*, bool> StepHinter::FindProxies() const {
  std::map<const Rule*, bool> found;
  std::vector<std::pair<TermPtr, bool>> open;
  if (step_.filter) open.emplace_back(step_.filter, true);
  for (const TermPtr& output : step_.outputs) open.emplace_back(output, false);
  while (!open.empty()) {
    const TermPtr term = Regrouped(open.back().first);
    const bool helps = open.back().second;
    open.pop_back();
    if (!term->has_call) continue;
    const auto [begin, end] = by_target_.equal_range(Lift(term));
    for (const Rule* rule : std::ranges::subrange(begin, end) | std::views::values) {
      if (rule->kind == kProxy && (rule->named || MaySave(*rule))) found[rule] |= helps;
    }
    for (const TermPtr& arg : term->args) open.emplace_back(arg, helps && IsJunction(*term));
  }
  return found;
}

TermPtr StepHinter::Hinted(const TermPtr& term, const Path& path) {
  // A column that an earlier step computed was hinted there.
  const bool is_computed =
      term->kind == Term::Kind::kInput && lineage_[term->slot]->kind != Term::Kind::kInput;
  if (term->is_constant() || term->kind == Term::Kind::kInfer || is_computed) return term;
  std::string key = absl::StrCat(term->id, absl::StrJoin(path.hints, "\n"));
  for (const TermPtr& unknown : path.unknown) key += unknown->id;
  if (const auto done = hinted_.find(key); done != hinted_.end()) return done->second;

  const std::string meaning = Lift(term);
  const TermPtr whole = Regrouped(term);
  TermPtr result = Rewrite(
      whole, [&](const TermPtr& part) { return part == whole ? nullptr : Hinted(part, path); });
  if (result->id == whole->id) result = term;
  const auto [begin, end] = by_target_.equal_range(meaning);
  for (const Rule* rule : std::ranges::subrange(begin, end) | std::views::values) {
    if (HasText(path.targets, meaning) || !Suits(*rule, path)) continue;
    Path further = path;
    further.hints.insert(further.hints.end(), rule->hints.begin(), rule->hints.end());
    if (rule->kind != kStable) further.targets.push_back(meaning);
    if (!rule->named) further.unknown.push_back(result);
    ++inferences_;
    if (const TermPtr premise = PremiseOf(*rule, further)) {
      TermPtr said = Said(*rule, premise);
      if (const TermPtr is_corrected = IsCorrected(term))  // A person's word outranks a hint's.
        said = OnlyIf(*vocabulary_.Apply({"NOT", {is_corrected}}), said);
      result =
          InferTerm(result, said, {rule->named ? Policy::kAlways : Policy::kIfWorth, rule->hints});
    }
  }
  return hinted_[key] = result;
}

// Where a target is some of the operands, it makes those one operand.
TermPtr StepHinter::Regrouped(const TermPtr& junction) const {
  if (!IsJunction(*junction)) return junction;
  std::map<std::string, TermPtr> operands;
  for (const TermPtr& operand : junction->args) operands.emplace(Lift(operand), operand);
  std::set<std::set<std::string>> groups;
  for (const Rule& rule : rules_) {
    if (rule.target->kind != junction->kind) continue;
    std::set<std::string> group;
    for (const TermPtr& operand : rule.target->args) group.insert(MeaningOf(operand));
    if (group.size() > 1 && group.size() < operands.size() &&
        std::ranges::includes(operands | std::views::keys, group)) {
      groups.insert(std::move(group));
    }
  }
  if (groups.empty()) return junction;

  Term regrouped = *junction;
  std::erase_if(regrouped.args, [&](const TermPtr& operand) {
    return std::ranges::any_of(groups,
                               [&](const auto& group) { return group.contains(Lift(operand)); });
  });
  for (const std::set<std::string>& group : groups) {
    const auto holds_it = [&](const auto& other) { return std::ranges::includes(other, group); };
    if (std::ranges::count_if(groups, holds_it) > 1) continue;
    Term part = *junction;
    std::erase_if(part.args,
                  [&](const TermPtr& operand) { return !group.contains(Lift(operand)); });
    regrouped.args.push_back(MakeTerm(std::move(part)));
  }
  return MakeTerm(std::move(regrouped));
}

bool StepHinter::Suits(const Rule& rule, const Path& path) const {
  if (rule.kind == kProxy || std::ranges::find_first_of(rule.hints, path.hints) != rule.hints.end())
    return false;
  const std::string premise = MeaningOf(rule.premise);
  if (HasText(path.targets, premise)) return false;
  if (!rule.named)
    return MaySave(rule) && path.hints.size() < kMostHintsAPath && inferences_ < kMostInferences;
  // A step that has both halves of an EXCLUDES must compute one, and that is A.
  const auto is_forward = [&](const Rule& other) { return other.hints == rule.hints; };
  return &*std::ranges::find_if(rules_, is_forward) == &rule || !HasText(in_step_, premise);
}

TermPtr StepHinter::PremiseOf(const Rule& rule) { return PremiseOf(rule, {rule.hints}); }

TermPtr StepHinter::PremiseOf(const Rule& rule, const Path& path) {
  if (rule.seconds > 0) return AddProbe(rule, path);
  const TermPtr premise = Lower(rule.premise);
  if (!premise) return nullptr;
  step::Evaluate both = step_;
  both.outputs.push_back(premise);
  return FitsOneStep(both) ? Hinted(premise, path) : nullptr;
}

TermPtr StepHinter::AddProbe(const Rule& rule, const Path& path) {
  const Terms stored = ColumnsOf({.columns = FrameColumns(table_)});
  const TermPtr frame = Lower(stored[kFrameSlot]);
  if (!frame) return nullptr;

  step::Evaluate question{.outputs = {rule.premise}};
  StepHinter inner(table_, rules_, vocabulary_, stored, question);
  inner.inferences_ = inferences_;
  // The rows that it asks about may be none that the query wants, so their errors are not its.
  const TermPtr asked = inner.Hinted(rule.premise, {path.hints, path.targets});
  question.outputs = {InferTerm(ConstantTerm(asked->type, {}), asked, {})};
  inferences_ = inner.inferences_;

  Terms wanted;
  std::ranges::transform(path.unknown, std::back_inserter(wanted), IsUnknown);
  const std::size_t slot = lineage_.size();
  step_.probes.push_back(
      {.kind = rule.kind == kStable ? step::Probe::Kind::kStable : step::Probe::Kind::kNearby,
       .table = &table_,
       .question = std::make_shared<step::Evaluate>(Standalone(std::move(question), kFrameSlot)),
       .seconds = rule.seconds,
       .named = rule.named,
       .frame_slot = frame->slot,
       .slot = slot,
       .wanted = Conjunction(std::move(wanted))});
  lineage_.push_back(InputTerm(kOuterSlot + slot, {}));
  return InputTerm(slot, {ToString(*rule.premise), rule.premise->type});
}

TermPtr StepHinter::Said(const Rule& rule, const TermPtr& premise) const {
  const Type& type = rule.target->type;
  if (rule.kind != kSuperset && rule.kind != kExcludes) return premise;
  const TermPtr no = ConstantTerm(type, type.is_list() ? Value(Value::List()) : Value(false));
  return OnlyIf(rule.kind == kSuperset ? *vocabulary_.Apply({"NOT", {premise}}) : premise, no);
}

std::string StepHinter::Lift(const TermPtr& term) const {
  return MeaningOf(Substitute(term, lineage_));
}

TermPtr StepHinter::Lower(const TermPtr& term) const {
  bool lacks_column = false;
  const TermPtr lowered = Rewrite(term, [&](const TermPtr& part) -> TermPtr {
    if (part->is_constant()) return part;
    const auto column = std::ranges::find(lineage_, part->id, &Term::id);
    if (column != lineage_.end())
      return InputTerm(column - lineage_.begin(), {ToString(*part), part->type});
    lacks_column |= part->kind == Term::Kind::kInput;
    return nullptr;
  });
  return lacks_column ? nullptr : lowered;
}

}  // namespace viva
