#include "plan/box_origins.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "core/images.h"
#include "core/overloaded.h"
#include "plan/subject.h"

namespace viva {
namespace {

bool HoldsDetections(const Type& type) {
  return type.kind() == Type::Kind::kDetection ||
         std::ranges::any_of(type.fields(), HoldsDetections, &Field::type);
}

// Writes each column of a plan as a term over the columns of its tables. These terms are for
// looking into, and cannot be evaluated.
class BoxTracer {
 public:
  explicit BoxTracer(const QueryPlan& query) : query_(query) {}

  Terms Of(const Plan& plan) {
    const Terms given = plan.inputs.empty() ? Terms() : Of(plan.inputs[0]);
    Terms columns = given;
    const auto add = [&](const Terms& terms) {
      for (const TermPtr& term : terms) columns.push_back(Over(given, term));
    };
    std::visit(Overloaded{[&](const step::Evaluate& step) { columns = OutputsOf(step, given); },
                          [&](const step::Unnest& step) { add(step.terms); },
                          [&](const step::Over& step) { add(step.terms); },
                          [&](const step::Join& step) {
                            std::ranges::copy(SideOf(step.lookup), std::back_inserter(columns));
                          },
                          [&](const step::Aggregate& step) {
                            columns.resize(step.keys);
                            add(step.aggregates);
                          },
                          [&](const step::MergeWindows& step) {
                            columns.resize(step.keys);
                            add(step.aggregates);
                          },
                          [&](const step::Estimate& step) { columns.resize(step.keys); },
                          [&](const step::Union&) {
                            for (const Plan& other : std::span(plan.inputs).subspan(1))
                              std::ranges::transform(columns, Of(other), columns.begin(), Either);
                          },
                          [](const auto&) {}},
               plan.step);
    columns.resize(plan.columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i]) columns[i] = InputTerm(leaves_++, plan.columns[i]);
    }
    return columns;
  }

 private:
  static TermPtr Either(const TermPtr& a, const TermPtr& b) {
    return MakeTerm({.kind = Term::Kind::kCase, .type = a->type, .args = {a, b}});
  }

  const Terms& SideOf(std::size_t lookup) {
    const std::size_t side = query_.lookups[lookup].side;
    if (!sides_.contains(side)) sides_.emplace(side, Of(query_.sides[side].rows));
    return sides_.at(side);
  }

  Terms OutputsOf(const step::Evaluate& step, Terms inputs) {
    for (const step::Probe& probe : step.probes) {
      inputs.resize(std::max(inputs.size(), probe.slot + 1));
      inputs[probe.slot] = probe.question->outputs[0];
    }
    Terms outputs;
    for (const TermPtr& output : step.outputs) outputs.push_back(Over(inputs, output));
    return outputs;
  }

  TermPtr Over(const Terms& inputs, const TermPtr& term) {
    const auto source = [&](const TermPtr& part) -> TermPtr {
      if (part->kind == Term::Kind::kFetch)
        return SideOf(part->slot).at(query_.lookups[part->slot].fetched.value_or(0));
      const bool is_input = part->kind == Term::Kind::kInput && part->slot < inputs.size();
      return is_input ? inputs[part->slot] : nullptr;
    };
    return term ? Rewrite(term, source) : nullptr;
  }

  const QueryPlan& query_;
  std::map<std::size_t, Terms> sides_;
  std::size_t leaves_ = 0;
};

// Adds the edits of the images that the term's boxes were found in.
void AddEditsBehind(const TermPtr& term, absl::flat_hash_set<std::string>& seen, Terms& edits) {
  if (!seen.insert(term->id).second) return;
  if (term->reads_pixels()) {
    // The calls of classify give labels alone.
    if (!IsForEachEdit(*term))
      Intern(edits, term->is_edited ? term->args.back() : ConstantTerm(Type::Text(), ""));
    return;
  }
  const auto has_boxes = [](const TermPtr& arg) { return HoldsDetections(arg->type); };
  const bool passes_on = std::ranges::any_of(term->args, has_boxes);
  for (const TermPtr& arg : term->args) {
    // The detector of faces gives its boxes as a vector.
    if (passes_on ? has_boxes(arg) : arg->type == Type::Vector()) AddEditsBehind(arg, seen, edits);
  }
}

BoxOrigin OriginAmong(const Terms& columns, const TermPtr& boxes) {
  absl::flat_hash_set<std::string> seen;
  Terms edits;
  AddEditsBehind(boxes, seen, edits);
  if (edits.empty()) return {""};
  const auto keeps_shape = [](const TermPtr& text) {
    return text->is_constant() && FitsTheFrame(text->constant.Text(0));
  };
  if (edits.size() > 1)
    return std::ranges::all_of(edits, keeps_shape) ? BoxOrigin{""} : BoxOrigin{};
  if (edits[0]->is_constant()) return {std::string(edits[0]->constant.Text(0))};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (IsImage(columns[i]->type) && EditsOf(columns[i])->id == edits[0]->id) return {{}, i};
  }
  return {};
}

}  // namespace

std::vector<BoxOrigin> BoxOriginsOf(const QueryPlan& plan) {
  if (std::ranges::none_of(plan.root.columns, HoldsDetections, &Field::type)) return {};
  const Terms columns = BoxTracer(plan).Of(plan.root);
  std::vector<BoxOrigin> origins;
  for (const TermPtr& column : columns)
    origins.push_back(HoldsDetections(column->type) ? OriginAmong(columns, column) : BoxOrigin{""});
  return origins;
}

}  // namespace viva
