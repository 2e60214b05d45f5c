#include "plan/pruning.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/overloaded.h"

namespace viva {
namespace {

using Kind = Term::Kind;

void Raise(std::optional<Detail>& demand, std::optional<Detail> more) {
  demand = std::max(demand, more);
}

bool MayBeHollow(const Type& type) {
  return type == Type::Detection() || type == Type::Detections();
}

class Pruner {
 public:
  explicit Pruner(QueryPlan& plan) : plan_(plan), visited_(plan.sides.size()) {
    for (const Side& side : plan.sides) of_sides_.emplace_back(side.rows.columns.size());
  }

  void Run() {
    // A side is pruned after all that look it up.
    Order(plan_.root);
    Prune(plan_.root, Demands(plan_.root.columns.size(), Detail::kAll));
    for (const std::size_t side : std::views::reverse(plan_.order)) {
      if (!plan_.sides[side].lookups.empty()) Prune(plan_.sides[side].rows, of_sides_[side]);
    }
    std::erase_if(plan_.order, [&](std::size_t side) { return plan_.sides[side].lookups.empty(); });
  }

 private:
  void Order(const Plan& plan) {
    if (const auto* join = std::get_if<step::Join>(&plan.step)) Order(plan_.lookups[join->lookup]);
    if (const auto* evaluate = std::get_if<step::Evaluate>(&plan.step)) {
      Order(evaluate->filter);
      for (const TermPtr& output : evaluate->outputs) Order(output);
    }
    for (const Plan& input : plan.inputs) Order(input);
  }

  void Order(const TermPtr& root) {
    if (!root) return;
    Walk(root, [&](const TermPtr& term) {
      Order(term->body);
      if (term->is_lookup()) Order(plan_.lookups[term->slot]);
    });
  }

  void Order(const Lookup& lookup) {
    Order(lookup.rest);
    if (visited_[lookup.side]) return;
    visited_[lookup.side] = true;
    Order(plan_.sides[lookup.side].rows);
    plan_.order.push_back(lookup.side);
  }

  void Use(std::size_t index) {
    const Lookup& lookup = plan_.lookups[index];
    plan_.sides[lookup.side].lookups.insert(index);
    Demands& columns = of_sides_[lookup.side];
    for (const Lookup::Test& test : lookup.equal) columns[test.column] = Detail::kAll;
    for (const auto& bound : {lookup.at_most, lookup.at_least}) {
      if (bound) columns[bound->column] = Detail::kAll;
    }
    for (const Lookup::Operand& operand : lookup.operands) {
      if (operand.is_column) columns[operand.index] = Detail::kAll;
    }
    if (lookup.fetched) columns[*lookup.fetched] = Detail::kAll;
    Demands operands(lookup.operands.size());
    Mark(lookup.rest, Detail::kAll, operands);
  }

  // Notes what the term reads, given how much of its own value is read.
  void Mark(const TermPtr& term, Detail demand, Demands& inputs) {
    if (!term) return;
    if (term->kind == Kind::kInput) return Raise(inputs[term->slot], demand);
    if (term->kind == Kind::kCall) details_[term->id] = std::max(details_[term->id], demand);
    if (term->is_lookup()) Use(term->slot);
    Demands args(term->args.size(),
                 std::max(term->reads, MayBeHollow(term->type) ? demand : Detail::kLabel));
    if (term->body) {
      std::ranges::fill(args, Detail::kLabel);
      Mark(term->body, demand, args);
    }
    for (std::size_t i = 0; i < args.size(); ++i) {
      Mark(term->args[i],
           MayBeHollow(term->args[i]->type) ? args[i].value_or(Detail::kAll) : Detail::kAll,
           inputs);
    }
  }

  void Prune(step::Evaluate& evaluate, const Demands& needed, Demands& read) {
    const std::size_t inputs = read.size();
    read.resize(inputs + evaluate.probes.size());
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (!needed[i]) evaluate.outputs[i] = nullptr;
      Mark(evaluate.outputs[i], needed[i].value_or(Detail::kAll), read);
    }
    Mark(evaluate.filter, Detail::kAll, read);
    for (const step::Probe& probe : std::views::reverse(evaluate.probes)) {
      if (!read[probe.slot]) continue;
      read[probe.frame_slot] = Detail::kAll;
      Mark(probe.wanted, Detail::kAll, read);
    }
    std::erase_if(evaluate.probes, [&](const step::Probe& probe) { return !read[probe.slot]; });
    read.resize(inputs);
    if (details_.empty()) evaluate.frame_slot.reset();
    Mark(evaluate.horizon, Detail::kAll, read);
    if (evaluate.frame_slot) read[*evaluate.frame_slot] = Detail::kAll;
    evaluate.details = std::exchange(details_, {});
  }

  void Prune(Plan& plan, const Demands& needed) {
    Demands read(plan.inputs.empty() ? 0 : plan.inputs[0].columns.size());
    const auto pass_on = [&] { std::copy_n(needed.begin(), read.size(), read.begin()); };
    const auto mark_groups = [&](const auto& step) {
      std::fill_n(read.begin(), step.keys, Detail::kAll);
      for (const TermPtr& aggregate : step.aggregates) Mark(aggregate, Detail::kAll, read);
    };
    const auto mark_added = [&](const Terms& terms) {
      pass_on();
      for (std::size_t i = 0; i < terms.size(); ++i)
        Mark(terms[i], needed[read.size() + i].value_or(Detail::kLabel), read);
    };
    std::visit(Overloaded{
                   [](step::Values&) {},
                   [&](step::Scan& scan) {
                     Demands per_video = needed;
                     Mark(scan.video_filter, Detail::kAll, per_video);
                   },
                   [&](step::Read& table) { table.needed = needed; },
                   [&](step::Evaluate& evaluate) { Prune(evaluate, needed, read); },
                   [&](step::Join& join) {
                     pass_on();
                     join.needed = needed;
                     for (const std::size_t slot : join.arguments) read[slot] = Detail::kAll;
                     Use(join.lookup);
                     Demands& columns = of_sides_[plan_.lookups[join.lookup].side];
                     for (std::size_t i = read.size(); i < needed.size(); ++i)
                       Raise(columns[i - read.size()], needed[i]);
                   },
                   [&](step::Aggregate& aggregate) { mark_groups(aggregate); },
                   [&](step::MergeWindows& merge) { mark_groups(merge); },
                   [&](step::Estimate&) { std::ranges::fill(read, Detail::kAll); },
                   [&](step::Distinct& distinct) {
                     pass_on();
                     std::fill_n(read.begin(), distinct.keys, Detail::kAll);
                   },
                   [&](step::Sort& sort) {
                     pass_on();
                     for (const step::Sort::Key& key : sort.keys) read[key.slot] = Detail::kAll;
                     if (sort.spacing) read[sort.spacing->window_slot] = Detail::kAll;
                   },
                   [&](step::Over& over) { mark_added(over.terms); },
                   [&](step::Unnest& unnest) {
                     mark_added(unnest.terms);
                     unnest.needed = needed;
                   },
                   [&](step::Union&) { pass_on(); },
                   [&](step::Limit&) { pass_on(); },
               },
               plan.step);
    for (Plan& input : plan.inputs) Prune(input, read);
  }

  QueryPlan& plan_;
  std::vector<bool> visited_;
  std::vector<Demands> of_sides_;
  std::map<std::string, Detail> details_;  // Of the step that is being marked.
};

}  // namespace

void Prune(QueryPlan& plan) { Pruner(plan).Run(); }

}  // namespace viva
