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

// A scan, the step that follows it, and how a LIMIT would have its rows, if one asks for any rows.
struct FoundScan {
  step::Scan* scan;
  step::Evaluate* evaluate;
  std::optional<step::Search> search;
};

void FindScans(Plan& plan, std::optional<step::Search> search, std::vector<FoundScan>& found) {
  std::visit(Overloaded{
                 [&](step::Evaluate& evaluate) {
                   if (auto* scan = std::get_if<step::Scan>(&plan.inputs[0].step))
                     found.push_back({scan, &evaluate, search});
                 },
                 [&](step::Limit& limit) {
                   // The pages of OFFSET must follow one order.
                   search = limit.count && limit.offset == 0 ? std::optional(step::Search())
                                                             : std::nullopt;
                 },
                 [&](step::MergeWindows& merge) {
                   if (search) search->gap = merge.gap;
                 },
                 [&](step::Sort&) { search.reset(); },
                 [&](step::Over&) { search.reset(); },
                 [&](step::Aggregate&) { search.reset(); },
                 [&](auto&) {
                   // Windows are merged in the order of time, which only Evaluate passes word of.
                   if (search && search->gap) search.reset();
                 },
             },
             plan.step);
  for (Plan& input : plan.inputs) FindScans(input, search, found);
}

// The rules of the table's hints that the statement may use.
absl::StatusOr<std::vector<Rule>> RulesFor(const Table& table, const Settings& settings,
                                           const std::optional<HintNames>& general,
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
  AddImplied(table, rules);
  return rules;
}

void SearchByProxy(const FoundScan& found, std::span<const Rule> rules,
                   const Vocabulary& vocabulary) {
  const Table& table = *found.scan->table;
  const Terms stored = ColumnsOf({.columns = FrameColumns(table)});
  const Rule* proxy = StepHinter(table, rules, vocabulary, stored, *found.evaluate).FindProxy();
  if (!proxy || !found.search) return;
  step::Evaluate scoring;
  const TermPtr score = StepHinter(table, rules, vocabulary, stored, scoring).PremiseOf(*proxy);
  scoring.outputs = {InferTerm(ConstantTerm(score->type, {}), score, {})};
  step::Search& search = found.scan->search.emplace(*found.search);
  search.proxy = std::make_shared<step::Evaluate>(Standalone(std::move(scoring), kFrameSlot));
  search.hint = proxy->hints[0];
  search.named = proxy->named;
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
                        const Catalog& catalog, const Vocabulary& vocabulary, QueryPlan& plan) {
  for (const std::string& name : settings.hints)
    RETURN_IF_ERROR(FindHint(catalog, {name}).status());
  if (settings.no_hints) {
    return settings.hints.empty() ? absl::OkStatus()
                                  : QueryError("USING NO HINTS cannot stand beside USING HINT");
  }
  std::vector<FoundScan> scans;
  FindScans(plan.root, std::nullopt, scans);
  for (Side& side : plan.sides) FindScans(side.rows, std::nullopt, scans);
  for (const FoundScan& found : scans) {
    ASSIGN_OR_RETURN(const std::vector<Rule> rules,
                     RulesFor(*found.scan->table, settings, general, vocabulary));
    if (rules.empty()) continue;
    SearchByProxy(found, rules, vocabulary);
    RETURN_IF_ERROR(ScanHinter(*found.scan, rules, vocabulary, plan).Run());
  }
  return absl::OkStatus();
}

HintsInPlan HintsIn(const QueryPlan& plan) {
  HintsInPlan hints;
  ForEachStep(plan, [&](const Plan& part) {
    if (const auto* evaluate = std::get_if<step::Evaluate>(&part.step))
      AddHints(*evaluate, hints.deciding);
    const auto* scan = std::get_if<step::Scan>(&part.step);
    if (scan && scan->search) hints.ordering.insert(scan->search->hint);
  });
  return hints;
}

}  // namespace viva
