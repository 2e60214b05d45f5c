#include "core/term.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/digest.h"
#include "core/images.h"
#include "core/interrupt.h"
#include "core/labels.h"
#include "core/list_sizes.h"
#include "core/status.h"

namespace viva {
namespace {

using TermKind = Term::Kind;

std::string Identify(const Term& term) {
  Hasher hasher;
  hasher.Add(static_cast<std::int64_t>(term.kind)).Add(term.type.ToString());
  if (term.is_constant()) {
    std::string key;
    AppendKey(term.constant, 0, key);
    hasher.Add(key);
    // A day and 24 hours are equal, but do not add alike.
    if (absl::StrContains(term.type.ToString(), "INTERVAL")) hasher.Add(term.value().ToString());
  } else if (term.kind == TermKind::kInput || term.is_lookup()) {
    hasher.Add(static_cast<std::int64_t>(term.slot));
  } else if (term.kind == TermKind::kCall) {
    hasher.Add(term.function->signature().name).Add(term.function->signature().version);
  } else {
    hasher.Add(term.body ? term.body->id : term.name);
  }
  if (term.kind == TermKind::kOver) {
    const OverClause& over = term.over;
    const auto bound = [](std::optional<double> offset) {
      return offset ? Value(*offset).ToString() : "";
    };
    hasher.Add(static_cast<std::int64_t>(over.arguments))
        .Add(over.rows)
        .Add(bound(over.from))
        .Add(bound(over.to));
    for (const SortDirection& key : over.order) hasher.Add(key.descending).Add(key.nulls_first);
  }
  for (const TermPtr& arg : term.args) hasher.Add(arg->id);
  return hasher.Finish();
}

// Stands for a kernel that failed on constants, which may have taken it long.
Kernel Failing(const Type& type, absl::Status reason) {
  return [type, reason = std::move(reason)](std::span<const Column>, std::size_t size,
                                            Faults& faults) {
    for (std::size_t row = 0; row < size; ++row) faults.Set(row, reason);
    return Column::Repeat(type, {}, size);
  };
}

std::string ConstantToString(const Term& term) {
  constexpr std::size_t kLongestShown = 10'000;
  if (ElementsIn(term.constant, 0, 1) > kLongestShown) return "[...]";
  if (term.type != Type::Text() || term.constant.IsNull(0)) return term.value().ToString();
  const std::string_view text = term.constant.Text(0);
  return absl::StrCat("'", text.size() > kLongestShown ? "..." : text, "'");
}

}  // namespace

bool Term::reads_pixels() const {
  return kind == TermKind::kCall &&
         std::ranges::any_of(args, [](const TermPtr& arg) { return arg->type == Type::Image(); });
}

TermPtr MakeTerm(Term term) {
  CheckInterrupt();
  // A call must see that its frame is a column, and that its edits are constant.
  if ((term.IsScalar(".frame") || term.IsScalar(".edits")) && term.args[0]->IsScalar(kEdited))
    return term.args[0]->args[term.name == ".edits"];
  if (term.kind == TermKind::kScalar && std::ranges::all_of(term.args, &Term::is_constant)) {
    std::vector<Column> constants;
    for (const TermPtr& arg : term.args) constants.push_back(arg->constant);
    Faults faults;
    const Column folded = term.kernel(constants, 1, faults);
    if (faults.empty()) term = {.type = term.type, .constant = folded};
    if (faults.Has(0)) term.kernel = Failing(term.type, faults[0]);
  }
  term.depth = term.body ? term.body->depth + 1 : 1;
  term.node_count = term.body ? term.body->node_count + 1 : 1;
  term.has_call = term.kind == TermKind::kCall;
  term.costly = term.has_call || (term.kind == TermKind::kInput && term.costly);
  term.has_aggregate = term.kind == TermKind::kAggregate || term.kind == TermKind::kTimeWindow;
  term.has_over_or_unnest = term.kind == TermKind::kOver || term.kind == TermKind::kUnnest;
  for (const TermPtr& arg : term.args) {
    term.depth = std::max(term.depth, arg->depth + 1);
    term.node_count += arg->node_count;
    term.has_call |= arg->has_call;
    term.costly |= arg->costly;
    term.has_aggregate |= arg->has_aggregate;
    term.has_over_or_unnest |= arg->has_over_or_unnest;
  }
  term.id = Identify(term);
  return std::make_shared<const Term>(std::move(term));
}

TermPtr ConstantTerm(const Type& type, const Value& value) {
  return MakeTerm({.type = type, .constant = Column::Repeat(type, value, 1)});
}

TermPtr InputTerm(std::size_t slot, const Field& field, bool costly) {
  return MakeTerm({.kind = TermKind::kInput,
                   .type = field.type,
                   .name = field.name,
                   .slot = slot,
                   .costly = costly});
}

TermPtr ScalarTerm(std::string name, const Type& type, Terms args, Kernel kernel, Detail reads) {
  return MakeTerm({.kind = TermKind::kScalar,
                   .type = type,
                   .name = std::move(name),
                   .args = std::move(args),
                   .kernel = std::move(kernel),
                   .reads = reads});
}

TermPtr FieldTerm(const TermPtr& parent, std::size_t index) {
  const Field& field = parent->type.fields()[index];
  // Where a struct is NULL, so are its members.
  return ScalarTerm(
      "." + field.name, field.type, {parent},
      [index](std::span<const Column> args, std::size_t size, Faults&) {
        return args[0].child(index).Broadcast(size);
      },
      parent->type == Type::Detection() ? static_cast<Detail>(index) : Detail::kAll);
}

TermPtr InferTerm(TermPtr otherwise, TermPtr said, Inference inference) {
  constexpr auto kPolicies = std::to_array({"always", "if_worth", "if_known"});
  const Type type = otherwise->type;
  return MakeTerm({.kind = TermKind::kInfer,
                   .type = type,
                   .name = absl::StrCat(kPolicies.at(static_cast<std::size_t>(inference.policy)),
                                        " ", absl::StrJoin(inference.hints, ", ")),
                   .args = {std::move(otherwise), std::move(said)},
                   .inference = std::move(inference),
                   .reads = Detail::kLabel});
}

TermPtr IfKnown(const TermPtr& term, const Value& otherwise) {
  return InferTerm(ConstantTerm(term->type, otherwise), term,
                   {Inference::Policy::kIfKnown, {}, false});
}

TermPtr IsUnknown(const TermPtr& term) {
  const auto never = [](std::span<const Column>, std::size_t size, Faults&) {
    return Column::Repeat(Type::Boolean(), false, size);
  };
  return IfKnown(ScalarTerm("unknown", Type::Boolean(), {term}, never, Detail::kLabel), true);
}

TermPtr Forgiving(const TermPtr& term) {
  return InferTerm(ConstantTerm(term->type, {}), term, {.warns = false});
}

absl::StatusOr<TermPtr> EachTerm(const TermPtr& list, const std::string& element_name,
                                 absl::FunctionRef<absl::StatusOr<TermPtr>(const TermPtr&)> body) {
  static std::atomic<std::size_t> next_slot = kFirstElementSlot;
  const Field element{element_name, list->type.element()};
  const std::shared_ptr<const LabelSet> labels = LabelsOf(*list);
  const TermPtr variable = WithLabels(InputTerm(next_slot++, element), labels);
  ASSIGN_OR_RETURN(const TermPtr open, body(variable));

  Terms captured;
  const TermPtr closed = Rewrite(open, [&](const TermPtr& term) -> TermPtr {
    if (term->id == variable->id) return WithLabels(InputTerm(0, element), labels);
    if (term->is_constant()) return term;
    if (Contains(term, [&](const Term& part) { return part.id == variable->id; })) return nullptr;
    return InputTerm(1 + Intern(captured, term), {ToString(*term), term->type});
  });
  if (closed->has_call || closed->has_aggregate || closed->has_over_or_unnest) {
    return QueryError(
        "a lambda cannot pass its element to a model, a registered function or an "
        "aggregate; unnest the list instead");
  }
  captured.insert(captured.begin(), list);
  return MakeTerm({.kind = TermKind::kEach,
                   .type = Type::List(closed->type),
                   .name = element_name,
                   .args = std::move(captured),
                   .body = closed});
}

TermPtr Rewrite(const TermPtr& term, absl::FunctionRef<TermPtr(const TermPtr&)> replace) {
  if (TermPtr replacement = replace(term)) return replacement;
  Terms args = term->args;
  for (TermPtr& arg : args) {
    const bool varied = !arg->is_constant();
    arg = Rewrite(arg, replace);
    // As a constant, it would pass for an argument that was left out.
    if (term->kind == TermKind::kCall && varied && arg->is_constant() && arg->constant.IsNull(0))
      return ConstantTerm(term->type, {});
  }
  if (args == term->args) return term;
  Term copy = *term;
  copy.args = std::move(args);
  return MakeTerm(std::move(copy));
}

TermPtr Substitute(const TermPtr& term, const Terms& inputs) {
  return Rewrite(term, [&](const TermPtr& part) {
    return part->kind == TermKind::kInput ? inputs[part->slot] : nullptr;
  });
}

bool Contains(const TermPtr& term, absl::FunctionRef<bool(const Term&)> test) {
  return test(*term) ||
         std::ranges::any_of(term->args, [&](const TermPtr& arg) { return Contains(arg, test); });
}

void Walk(const TermPtr& term, absl::FunctionRef<void(const TermPtr&)> visit) {
  visit(term);
  for (const TermPtr& arg : term->args) Walk(arg, visit);
}

Terms CallsIn(const Terms& terms) {
  Terms calls;
  for (const TermPtr& root : terms) {
    Walk(root, [&](const TermPtr& term) {
      if (term->kind == TermKind::kCall) Intern(calls, term);
    });
  }
  return calls;
}

std::size_t Intern(Terms& terms, const TermPtr& term) {
  constexpr std::size_t kLongSearch = 1000;
  if (terms.size() > kLongSearch) CheckInterrupt();
  const std::size_t place = std::ranges::find(terms, term->id, &Term::id) - terms.begin();
  if (place == terms.size()) terms.push_back(term);
  return place;
}

std::string ToString(const Term& term) {
  if (term.kind == TermKind::kInput) return term.name;
  CheckInterrupt();
  const auto is_hinted = [](const TermPtr& arg) {
    return Contains(arg, [](const Term& part) { return !part.inference.hints.empty(); });
  };
  if (!term.written.empty() && std::ranges::none_of(term.args, is_hinted)) return term.written;
  if (term.is_constant()) return ConstantToString(term);
  const auto write = [](std::string* out, const TermPtr& arg) { *out += ToString(*arg); };
  if (term.body) {
    return absl::StrCat(ToString(*term.body), " for ", term.name, " in ", ToString(*term.args[0]));
  }
  if (term.kind == TermKind::kInfer) {
    if (term.inference.hints.empty()) return ToString(*term.args[1]);
    return absl::StrCat(ToString(*term.args[0]), " [by ", absl::StrJoin(term.inference.hints, ", "),
                        "]");
  }
  if (term.name.starts_with('.')) return ToString(*term.args[0]) + term.name;
  const bool infix = term.kind == TermKind::kAnd || term.kind == TermKind::kOr ||
                     (term.kind == TermKind::kScalar && term.args.size() == 2 &&
                      std::ranges::none_of(term.name, absl::ascii_islower));
  if (infix) return absl::StrCat("(", absl::StrJoin(term.args, " " + term.name + " ", write), ")");
  return absl::StrCat(term.name, "(", absl::StrJoin(term.args, ", ", write), ")");
}

}  // namespace viva
