#include "core/bound_expr.h"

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
#include "core/status.h"

namespace viva {
namespace {

using BoundKind = BoundExpr::Kind;

std::string Identify(const BoundExpr& expr) {
  Hasher hasher;
  hasher.Add(static_cast<std::int64_t>(expr.kind)).Add(expr.type.ToString());
  if (expr.is_constant()) {
    std::string key;
    AppendKey(expr.constant, 0, key);
    hasher.Add(key);
    // A day and 24 hours are equal, but do not add alike.
    if (absl::StrContains(expr.type.ToString(), "INTERVAL")) hasher.Add(expr.value().ToString());
  } else if (expr.kind == BoundKind::kInput || expr.is_join_probe()) {
    hasher.Add(static_cast<std::int64_t>(expr.slot));
  } else if (expr.kind == BoundKind::kCall) {
    hasher.Add(expr.function->signature().name).Add(expr.function->signature().version);
    if (!expr.function->signature().variant.empty()) hasher.Add(expr.function->signature().variant);
  } else {
    hasher.Add(expr.body ? expr.body->id : expr.name);
  }
  if (expr.kind == BoundKind::kOver) {
    const OverClause& over = expr.over;
    const auto bound = [](std::optional<double> offset) {
      return offset ? Value(*offset).ToString() : "";
    };
    hasher.Add(static_cast<std::int64_t>(over.arguments))
        .Add(over.rows)
        .Add(bound(over.from))
        .Add(bound(over.to));
    for (const SortDirection& key : over.order) hasher.Add(key.descending).Add(key.nulls_first);
  }
  for (const ExprPtr& arg : expr.args) hasher.Add(arg->id);
  return hasher.Finish();
}

std::string ConstantToString(const BoundExpr& expr) {
  constexpr std::size_t kLongestShown = 10'000;
  if (ElementsIn(expr.constant, 0, 1) > kLongestShown) return "[...]";
  if (expr.type != Type::Text() || expr.constant.IsNull(0)) return expr.value().ToString();
  const std::string_view text = expr.constant.Text(0);
  return absl::StrCat("'", text.size() > kLongestShown ? "..." : text, "'");
}

}  // namespace

bool BoundExpr::reads_pixels() const {
  return kind == BoundKind::kCall &&
         std::ranges::any_of(args, [](const ExprPtr& arg) { return arg->type == Type::Image(); });
}

Kernel FailingKernel(const Type& type, absl::Status reason) {
  return [type, reason = std::move(reason)](std::span<const Column>, std::size_t size,
                                            Faults& faults) {
    for (std::size_t row = 0; row < size; ++row) faults.Set(row, reason);
    return Column::Repeat(type, {}, size);
  };
}

ExprPtr MakeBoundExpr(BoundExpr expr) {
  CheckInterrupt();
  // A call must see that its frame is a column, and that its edits are constant.
  if ((expr.IsScalar(".frame") || expr.IsScalar(".edits")) && expr.args[0]->IsScalar(kEdited))
    return expr.args[0]->args[expr.name == ".edits"];
  if (expr.kind == BoundKind::kScalar && std::ranges::all_of(expr.args, &BoundExpr::is_constant)) {
    std::vector<Column> constants;
    for (const ExprPtr& arg : expr.args) constants.push_back(arg->constant);
    Faults faults;
    const Column folded = expr.kernel(constants, 1, faults);
    if (faults.empty()) expr = {.type = expr.type, .constant = folded};
    // The error may have taken long to find, so it is not looked for again.
    if (faults.Has(0)) expr.kernel = FailingKernel(expr.type, faults[0]);
  }
  expr.depth = expr.body ? expr.body->depth + 1 : 1;
  expr.node_count = expr.body ? expr.body->node_count + 1 : 1;
  expr.has_call = expr.kind == BoundKind::kCall;
  expr.costly = expr.has_call || (expr.kind == BoundKind::kInput && expr.costly);
  expr.has_aggregate = expr.kind == BoundKind::kAggregate || expr.kind == BoundKind::kTimeWindow;
  expr.has_over_or_unnest = expr.kind == BoundKind::kOver || expr.kind == BoundKind::kUnnest;
  for (const ExprPtr& arg : expr.args) {
    expr.depth = std::max(expr.depth, arg->depth + 1);
    expr.node_count += arg->node_count;
    expr.has_call |= arg->has_call;
    expr.costly |= arg->costly;
    expr.has_aggregate |= arg->has_aggregate;
    expr.has_over_or_unnest |= arg->has_over_or_unnest;
  }
  expr.id = Identify(expr);
  return std::make_shared<const BoundExpr>(std::move(expr));
}

ExprPtr ConstantExpr(const Type& type, const Value& value) {
  return MakeBoundExpr({.type = type, .constant = Column::Repeat(type, value, 1)});
}

ExprPtr InputExpr(std::size_t slot, const Field& field, bool costly) {
  return MakeBoundExpr({.kind = BoundKind::kInput,
                        .type = field.type,
                        .name = field.name,
                        .slot = slot,
                        .costly = costly});
}

ExprPtr ScalarExpr(std::string name, const Type& type, ExprList args, Kernel kernel, Detail reads) {
  return MakeBoundExpr({.kind = BoundKind::kScalar,
                        .type = type,
                        .name = std::move(name),
                        .args = std::move(args),
                        .kernel = std::move(kernel),
                        .reads = reads});
}

ExprPtr WithTraits(const ExprPtr& scalar, const FunctionTraits& traits) {
  if (scalar->kind != BoundKind::kScalar) return scalar;
  BoundExpr declared = *scalar;
  declared.traits = traits;
  return std::make_shared<const BoundExpr>(std::move(declared));
}

ExprPtr WithWords(const ExprPtr& expr, const BoundExpr& words) {
  if (!words.is_constant()) return expr;
  const Column& texts = words.type.is_list() ? words.constant.child(0) : words.constant;
  if (texts.type() != Type::Text()) return expr;
  BoundExpr declared = *expr;
  for (std::size_t row = 0; row < texts.size(); ++row) {
    if (!texts.IsNull(row)) declared.words.emplace_back(texts.Text(row));
  }
  return std::make_shared<const BoundExpr>(std::move(declared));
}

ExprPtr FieldExpr(const ExprPtr& parent, std::size_t index) {
  const Field& field = parent->type.fields()[index];
  // Where a struct is NULL, so are its members.
  return ScalarExpr(
      "." + field.name, field.type, {parent},
      [index](std::span<const Column> args, std::size_t size, Faults&) {
        return args[0].child(index).Broadcast(size);
      },
      parent->type == Type::Detection() ? static_cast<Detail>(index) : Detail::kAll);
}

ExprPtr SubstitutionExpr(ExprPtr otherwise, ExprPtr said, HintSubstitution substitution) {
  constexpr auto kPolicies = std::to_array({"always", "if_worth", "if_known"});
  const Type type = otherwise->type;
  return MakeBoundExpr(
      {.kind = BoundKind::kSubstitution,
       .type = type,
       .name = absl::StrCat(kPolicies.at(static_cast<std::size_t>(substitution.policy)), " ",
                            absl::StrJoin(substitution.hints, ", ")),
       .args = {std::move(otherwise), std::move(said)},
       .substitution = std::move(substitution),
       .reads = Detail::kLabel});
}

ExprPtr IfKnown(const ExprPtr& expr, const Value& otherwise) {
  return SubstitutionExpr(ConstantExpr(expr->type, otherwise), expr,
                          {HintSubstitution::Policy::kIfKnown, {}, false});
}

ExprPtr IsUnknown(const ExprPtr& expr) {
  const auto never = [](std::span<const Column>, std::size_t size, Faults&) {
    return Column::Repeat(Type::Boolean(), false, size);
  };
  return IfKnown(ScalarExpr("unknown", Type::Boolean(), {expr}, never, Detail::kLabel), true);
}

ExprPtr NullOnError(const ExprPtr& expr) {
  return SubstitutionExpr(ConstantExpr(expr->type, {}), expr, {.warns = false});
}

absl::StatusOr<ExprPtr> EachExpr(const ExprPtr& list, const std::string& element_name,
                                 absl::FunctionRef<absl::StatusOr<ExprPtr>(const ExprPtr&)> body) {
  static std::atomic<std::size_t> next_slot = kFirstElementSlot;
  const Field element{element_name, list->type.element()};
  const std::shared_ptr<const LabelSet> labels = LabelsOf(*list);
  const ExprPtr variable = WithLabels(InputExpr(next_slot++, element), labels);
  ASSIGN_OR_RETURN(const ExprPtr open, body(variable));

  ExprList captured;
  const ExprPtr closed = Rewrite(open, [&](const ExprPtr& expr) -> ExprPtr {
    if (expr->id == variable->id) return WithLabels(InputExpr(0, element), labels);
    if (expr->is_constant()) return expr;
    if (Contains(expr, [&](const BoundExpr& part) { return part.id == variable->id; }))
      return nullptr;
    return InputExpr(1 + Intern(captured, expr), {ToString(*expr), expr->type});
  });
  if (closed->has_call || !closed->is_per_row()) {
    return QueryError(
        "a lambda cannot pass its element to a model, a registered function or an "
        "aggregate; unnest the list instead");
  }
  captured.insert(captured.begin(), list);
  return MakeBoundExpr({.kind = BoundKind::kEach,
                        .type = Type::List(closed->type),
                        .name = element_name,
                        .args = std::move(captured),
                        .body = closed});
}

ExprPtr Rewrite(const ExprPtr& expr, absl::FunctionRef<ExprPtr(const ExprPtr&)> replace) {
  if (ExprPtr replacement = replace(expr)) return replacement;
  ExprList args = expr->args;
  for (ExprPtr& arg : args) {
    const bool varied = !arg->is_constant();
    arg = Rewrite(arg, replace);
    // A NULL constant would be taken for an omitted argument, so the whole call becomes NULL.
    if (expr->kind == BoundKind::kCall && varied && arg->is_constant() && arg->constant.IsNull(0))
      return ConstantExpr(expr->type, {});
  }
  if (args == expr->args) return expr;
  BoundExpr copy = *expr;
  copy.args = std::move(args);
  return MakeBoundExpr(std::move(copy));
}

ExprPtr Substitute(const ExprPtr& expr, const ExprList& inputs) {
  return Rewrite(expr, [&](const ExprPtr& part) {
    return part->kind == BoundKind::kInput ? inputs[part->slot] : nullptr;
  });
}

bool Contains(const ExprPtr& expr, absl::FunctionRef<bool(const BoundExpr&)> test) {
  return test(*expr) ||
         std::ranges::any_of(expr->args, [&](const ExprPtr& arg) { return Contains(arg, test); });
}

void Walk(const ExprPtr& expr, absl::FunctionRef<void(const ExprPtr&)> visit) {
  visit(expr);
  for (const ExprPtr& arg : expr->args) Walk(arg, visit);
}

ExprList CallsIn(const ExprList& exprs) {
  ExprList calls;
  for (const ExprPtr& root : exprs) {
    Walk(root, [&](const ExprPtr& expr) {
      if (expr->kind == BoundKind::kCall) Intern(calls, expr);
    });
  }
  return calls;
}

std::size_t Intern(ExprList& exprs, const ExprPtr& expr) {
  constexpr std::size_t kLongSearch = 1000;
  if (exprs.size() > kLongSearch) CheckInterrupt();
  const std::size_t place = std::ranges::find(exprs, expr->id, &BoundExpr::id) - exprs.begin();
  if (place == exprs.size()) exprs.push_back(expr);
  return place;
}

std::string ToString(const BoundExpr& expr) {
  if (expr.kind == BoundKind::kInput) return expr.name;
  CheckInterrupt();
  const auto is_hinted = [](const ExprPtr& arg) {
    return Contains(arg, [](const BoundExpr& part) { return !part.substitution.hints.empty(); });
  };
  if (!expr.written.empty() && std::ranges::none_of(expr.args, is_hinted)) return expr.written;
  if (expr.is_constant()) return ConstantToString(expr);
  const auto write = [](std::string* out, const ExprPtr& arg) { *out += ToString(*arg); };
  if (expr.body) {
    return absl::StrCat(ToString(*expr.body), " for ", expr.name, " in ", ToString(*expr.args[0]));
  }
  if (expr.kind == BoundKind::kSubstitution) {
    if (expr.substitution.hints.empty()) return ToString(*expr.args[1]);
    return absl::StrCat(ToString(*expr.args[0]), " [by ",
                        absl::StrJoin(expr.substitution.hints, ", "), "]");
  }
  if (expr.name.starts_with('.')) return ToString(*expr.args[0]) + expr.name;
  const bool infix = expr.kind == BoundKind::kAnd || expr.kind == BoundKind::kOr ||
                     (expr.kind == BoundKind::kScalar && expr.args.size() == 2 &&
                      std::ranges::none_of(expr.name, absl::ascii_islower));
  if (infix) return absl::StrCat("(", absl::StrJoin(expr.args, " " + expr.name + " ", write), ")");
  return absl::StrCat(expr.name, "(", absl::StrJoin(expr.args, ", ", write), ")");
}

}  // namespace viva
