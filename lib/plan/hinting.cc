#include "plan/hinting.h"

#include <algorithm>
#include <map>
#include <memory>

#include "core/overloaded.h"
#include "plan/columns.h"
#include "plan/hints.h"
#include "plan/step_hinter.h"
#include "plan/steps.h"

namespace viva {
namespace {

// Follows the rows of one scan through a plan, and hints each step that they reach.
class ScanHinter {
 public:
  ScanHinter(const step::Scan& scan, std::span<const Rule> rules, const Vocabulary& vocabulary,
             QueryPlan& plan)
      : scan_(scan), rules_(rules), vocabulary_(vocabulary), plan_(plan) {}

  absl::Status Run() {
    Follow(plan_.root);
    for (std::size_t side = 0; side < plan_.sides.size(); ++side) FollowSide(side);
    return status_;
  }

 private:
  // These give the lineage of the plan's columns; see StepHinter.
  const Terms& FollowSide(std::size_t side) {
    if (!sides_.contains(side)) sides_.emplace(side, Follow(plan_.sides[side].rows));
    return sides_.at(side);
  }

  Terms Follow(Plan& plan) {
    Terms lineage;
    for (Plan& input : plan.inputs) lineage = Follow(input);
    const auto forget = [&] { lineage.clear(); };
    std::visit(Overloaded{
                   [&](step::Scan& scan) {
                     if (&scan == &scan_) lineage = ColumnsOf(plan);
                   },
                   [&](step::Evaluate& evaluate) { lineage = Hint(evaluate, lineage); },
                   [&](step::Join& join) {
                     std::ranges::copy(FollowSide(plan_.lookups[join.lookup].side),
                                       std::back_inserter(lineage));
                   },
                   [&](step::Aggregate&) { forget(); },
                   [&](step::Estimate&) { forget(); },
                   [&](step::MergeWindows&) { forget(); },
                   [&](step::Union&) { forget(); },
                   [](auto&) {},  // It passes its input's columns on.
               },
               plan.step);
    while (lineage.size() < plan.columns.size())
      lineage.push_back(Foreign(plan.columns[lineage.size()].type));
    lineage.resize(plan.columns.size());
    return lineage;
  }

  Terms Hint(step::Evaluate& evaluate, const Terms& inputs) {
    if (std::ranges::all_of(inputs, ReadsOuter)) return {};
    Terms lineage;
    for (const TermPtr& output : evaluate.outputs) {
      const bool is_plain = !ReadsSlotsFrom(output, inputs.size());
      TermPtr lifted = is_plain ? Substitute(output, inputs) : nullptr;
      lineage.push_back(lifted && lifted->node_count < kMaxTermNodes ? lifted
                                                                     : Foreign(output->type));
    }
    StepHinter(*scan_.table, rules_, vocabulary_, inputs, evaluate).Apply();
    for (const TermPtr& term : TermsOf(evaluate)) {
      if (term->node_count > kMaxTermNodes)
        status_ = QueryError("with its hints written out, the query is too large");
    }
    std::vector<Field> columns;
    for (const TermPtr& input : inputs) columns.push_back({"", input->type});
    SetFrameSlot(evaluate, columns);
    return lineage;
  }

  TermPtr Foreign(const Type& type) { return InputTerm(next_foreign_slot_++, {"", type}); }

  const step::Scan& scan_;
  const std::span<const Rule> rules_;
  const Vocabulary& vocabulary_;
  QueryPlan& plan_;
  std::map<std::size_t, Terms> sides_;
  std::size_t next_foreign_slot_ = 2 * kOuterSlot;
  absl::Status status_;
};

void FindScans(Plan& plan, std::vector<step::Scan*>& found) {
  if (auto* scan = std::get_if<step::Scan>(&plan.step)) found.push_back(scan);
  for (Plan& input : plan.inputs) FindScans(input, found);
}

// The rules of the table's hints that the statement may use.
absl::StatusOr<std::vector<Rule>> RulesFor(const Table& table, const Settings& settings,
                                           const std::optional<HintNames>& general,
                                           const HintNames& forward_only,
                                           const Vocabulary& vocabulary) {
  std::vector<Rule> rules;
  for (const HintEntry& hint : table.hints) {
    const bool named = IsNamed(settings, hint.name);
    if (!named && (hint.is_explicit || (general && !general->contains(hint.name)))) continue;
    absl::StatusOr<Rule> rule = BindHint(hint, table, vocabulary);
    // A general hint whose function is gone is no reason to fail a query.
    if (!rule.ok() && !named && rule.status().code() != kStopped) continue;
    RETURN_IF_ERROR(Prefixed(rule.status(), "in hint ", hint.name, ": "));
    rule->named = named;
    rules.push_back(*std::move(rule));
  }
  AddImplied(table, forward_only, rules);
  return rules;
}

void AddProxies(const SampledScan& found, std::span<const Rule> rules,
                const Vocabulary& vocabulary) {
  const Table& table = *found.scan->table;
  const Terms stored = ColumnsOf({.columns = FrameColumns(table)});
  for (const auto [proxy, helps_to_pass] :
       StepHinter(table, rules, vocabulary, stored, *found.evaluate).FindProxies()) {
    step::Evaluate scoring;
    const TermPtr score = StepHinter(table, rules, vocabulary, stored, scoring).PremiseOf(*proxy);
    scoring.outputs = {InferTerm(ConstantTerm(score->type, {}), score, {})};
    const std::string& hint = proxy->hints[0];
    found.scan->clues.push_back(
        {"hint " + hint,
         std::make_shared<step::Evaluate>(Standalone(std::move(scoring), kFrameSlot)), hint,
         proxy->named, helps_to_pass});
  }
}

void AddHints(const step::Evaluate& evaluate, HintNames& hints) {
  for (const TermPtr& root : TermsOf(evaluate)) {
    Walk(root, [&](const TermPtr& term) {
      hints.insert(term->inference.hints.begin(), term->inference.hints.end());
    });
  }
  for (const step::Probe& probe : evaluate.probes) AddHints(*probe.question, hints);
}

}  // namespace

bool IsNamed(const Settings& settings, std::string_view hint) {
  return std::ranges::any_of(
      settings.hints, [&](const std::string& name) { return absl::EqualsIgnoreCase(name, hint); });
}

absl::Status ApplyHints(const Settings& settings, const std::optional<HintNames>& general,
                        const HintNames& forward_only, const Catalog& catalog,
                        const Vocabulary& vocabulary, QueryPlan& plan) {
  for (const std::string& name : settings.hints)
    RETURN_IF_ERROR(FindHint(catalog, {name}).status());
  if (settings.no_hints) {
    return settings.hints.empty() ? absl::OkStatus()
                                  : QueryError("USING NO HINTS cannot stand beside USING HINT");
  }
  std::vector<step::Scan*> scans;
  FindScans(plan.root, scans);
  for (Side& side : plan.sides) FindScans(side.rows, scans);
  for (step::Scan* scan : scans) {
    ASSIGN_OR_RETURN(const std::vector<Rule> rules,
                     RulesFor(*scan->table, settings, general, forward_only, vocabulary));
    if (rules.empty()) continue;
    const std::vector<SampledScan> sampled = SampledScansIn(plan);
    const auto own = std::ranges::find(sampled, scan, &SampledScan::scan);
    if (own != sampled.end()) AddProxies(*own, rules, vocabulary);
    RETURN_IF_ERROR(ScanHinter(*scan, rules, vocabulary, plan).Run());
  }
  return absl::OkStatus();
}

HintsInPlan HintsIn(const QueryPlan& plan) {
  HintsInPlan hints;
  ForEachStep(plan, [&](const Plan& part) {
    if (const auto* evaluate = std::get_if<step::Evaluate>(&part.step))
      AddHints(*evaluate, hints.deciding);
    const auto* scan = std::get_if<step::Scan>(&part.step);
    for (const step::Clue& clue : scan ? std::span(scan->clues) : std::span<const step::Clue>()) {
      if (!clue.hint.empty()) hints.ordering.insert(clue.hint);
    }
  });
  return hints;
}

}  // namespace viva
