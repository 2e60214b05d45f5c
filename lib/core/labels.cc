#include "core/labels.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/names.h"
#include "core/status.h"

namespace viva {
namespace {

// Other names for what the common data sets label, which no measure of spelling would find.
constexpr auto kSynonyms = std::to_array<std::string_view>({
    "person,people,human,pedestrian,man,men,woman,women,child,children",
    "bicycle,bike,cycle",
    "motorcycle,motorbike,moped,scooter,bike",
    "car,automobile,auto,vehicle,taxi",
    "truck,lorry,van,vehicle",
    "bus,coach,vehicle",
    "airplane,aeroplane,plane,aircraft",
    "boat,ship",
    "couch,sofa",
    "tv,television,tvmonitor,monitor",
    "cell phone,cellphone,mobile,smartphone",
    "dog,puppy",
    "cat,kitten",
    "cow,cattle",
    "refrigerator,fridge",
    "donut,doughnut",
    "happy,happiness",
    "sad,sadness",
    "angry,anger",
    "fearful,fear,afraid",
});

constexpr auto kCommonSpellings = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"aeroplane", "airplane"},
    {"diningtable", "dining table"},
    {"motorbike", "motorcycle"},
    {"pottedplant", "potted plant"},
    {"sofa", "couch"},
    {"tvmonitor", "tv"},
});

bool AreSynonyms(std::string_view a, std::string_view b) {
  return std::ranges::any_of(kSynonyms, [&](std::string_view group) {
    const std::set<std::string_view> words = absl::StrSplit(group, ',');
    return words.contains(a) && words.contains(b);
  });
}

bool HasWord(std::string_view text, std::string_view word) {
  const std::set<std::string_view> words = absl::StrSplit(text, absl::ByAnyChar(" ,_-"));
  return words.contains(word);
}

// The labels that `typed` most likely stands for, by the first rule that finds any.
std::vector<std::string> Suggestions(const LabelSet& labels, std::string_view typed) {
  constexpr std::size_t kMaxSuggested = 3;
  const std::string lower = absl::AsciiStrToLower(typed);
  const std::array<std::string_view, 3> forms = {lower, absl::StripSuffix(lower, "s"),
                                                 absl::StripSuffix(lower, "es")};
  using Rule = bool (*)(std::string_view, std::string_view);
  for (const Rule fits : {Rule{absl::EqualsIgnoreCase}, Rule{AreSynonyms}, Rule{HasWord}}) {
    std::vector<std::string> found;
    for (const std::string& name : labels.names) {
      const auto fits_form = [&](auto form) { return fits(absl::AsciiStrToLower(name), form); };
      if (found.size() < kMaxSuggested && std::ranges::any_of(forms, fits_form))
        found.push_back(name);
    }
    if (!found.empty()) return found;
  }
  const std::vector names(labels.names.begin(), labels.names.end());
  const std::string nearest(NearestName(typed, names));
  return nearest.empty() ? std::vector<std::string>() : std::vector{nearest};
}

std::string HelpFor(const LabelSet& labels, std::string_view typed) {
  constexpr std::size_t kMaxListed = 100;
  if (const auto meant = Suggestions(labels, typed); !meant.empty())
    return absl::StrCat("; did you mean '", absl::StrJoin(meant, "' or '"), "'?");
  return labels.names.size() > kMaxListed
             ? ""
             : absl::StrCat("; its labels are ", absl::StrJoin(labels.names, ", "));
}

Type InnermostOf(const Type& type) { return type.is_list() ? InnermostOf(type.element()) : type; }

bool HasLabelField(const Type& type) {
  const Type innermost = InnermostOf(type);
  return std::ranges::count(innermost.fields(), "label", &Field::name) != 0;
}

void AddLabelsIn(const Column& column, std::set<std::string>& names) {
  if (column.type().is_list() || column.type().kind() == Type::Kind::kDetection)
    return AddLabelsIn(column.child(0), names);
  if (column.type() != Type::Text()) return;
  for (std::size_t row = 0; row < column.size(); ++row) {
    if (!column.IsNull(row)) names.emplace(column.Text(row));
  }
}

// A text or a list of them, in the common spellings. One that is among the labels as it is stays.
Value RespeltText(const Value& value, const LabelSet& labels) {
  if (value.Is<std::string>() && !labels.names.contains(value.As<std::string>()))
    return std::string(CommonSpelling(value.As<std::string>()));
  if (!value.Is<Value::List>()) return value;
  Value::List texts = value.As<Value::List>();
  for (Value& text : texts) text = RespeltText(text, labels);
  return texts;
}

// A scalar function of one label and constants, applied to each label that can occur.
struct LabelResults {
  LabelSetPtr labels;  // Null if the expression is no such function, or if it fails.
  Column values;
};

LabelResults ApplyToLabels(const BoundExpr& expr) {
  const auto varies = [](const ExprPtr& arg) { return !arg->is_constant(); };
  if (expr.kind != BoundExpr::Kind::kScalar || std::ranges::count_if(expr.args, varies) != 1)
    return {};
  const BoundExpr& operand = **std::ranges::find_if(expr.args, varies);
  const LabelSetPtr labels = operand.type == Type::Text() ? LabelsOf(operand) : nullptr;
  if (!labels || labels->model.empty()) return {};
  const std::vector<Value> names(labels->names.begin(), labels->names.end());
  std::vector<Column> args;
  for (const ExprPtr& arg : expr.args)
    args.push_back(varies(arg) ? Column::Of(Type::Text(), names) : arg->constant);
  Faults faults;
  const Column values = expr.kernel(args, names.size(), faults);
  return {faults.empty() ? labels : nullptr, values};
}

bool IsOneOf(const BoundExpr& expr, std::initializer_list<std::string_view> functions) {
  return std::ranges::count(functions, expr.name) != 0;
}

// Whether `expr` passes on the labels of its argument `arg`, and makes no new ones from it.
bool PropagatesLabels(const BoundExpr& expr, const BoundExpr& arg) {
  if (HasLabelField(expr.type)) return !expr.IsScalar("struct") && !expr.name.starts_with('.');
  if (HasLabelField(arg.type)) return expr.IsScalar(".label");
  if (expr.kind != BoundExpr::Kind::kScalar) return expr.name != "string_agg";
  return arg.type.is_list() &&
         (expr.type.is_list() || IsOneOf(expr, {"[]", "list_extract", "list_min", "list_max"}));
}

}  // namespace

LabelSetPtr LabelsOf(const BoundExpr& expr) {
  const bool is_text = InnermostOf(expr.type) == Type::Text();
  if (expr.labels) return expr.labels;
  if (expr.is_constant() &&
      (is_text || InnermostOf(expr.type).kind() == Type::Kind::kDetection || expr.type == Type())) {
    LabelSet constants;
    AddLabelsIn(expr.constant, constants.names);
    return std::make_shared<const LabelSet>(std::move(constants));
  }
  if (expr.kind == BoundExpr::Kind::kCall || expr.is_join_probe() ||
      !(is_text || HasLabelField(expr.type)))
    return nullptr;
  if (expr.body) return LabelsOf(*expr.body);
  const auto is_plain_text = [](const ExprPtr& arg) {
    return !arg->is_constant() && arg->type == Type::Text();
  };
  if (expr.kind == BoundExpr::Kind::kScalar && is_text &&
      std::ranges::any_of(expr.args, is_plain_text)) {
    // Other functions of text, such as lpad, may make labels too long to keep in a plan.
    if (!IsOneOf(expr, {"lower", "upper", "trim", "ltrim", "rtrim", "split_part", "string_split"}))
      return nullptr;
    const auto [labels, values] = ApplyToLabels(expr);
    if (!labels) return nullptr;
    LabelSet mapped{labels->model};
    AddLabelsIn(values, mapped.names);
    return std::make_shared<const LabelSet>(std::move(mapped));
  }
  LabelSetPtr all;
  const std::size_t own =
      expr.kind == BoundExpr::Kind::kOver ? expr.over.arguments : expr.args.size();
  for (const ExprPtr& arg : std::span(expr.args).first(own)) {
    // Beside detections, only a list of texts can bring labels, as it does to classify.
    const bool has_text =
        InnermostOf(arg->type) == Type::Text() && (is_text || arg->type.is_list());
    if (!has_text && !HasLabelField(arg->type)) continue;
    const LabelSetPtr labels = PropagatesLabels(expr, *arg) ? LabelsOf(*arg) : nullptr;
    if (!labels) return nullptr;
    all = all ? UnionOf(all, labels) : labels;
  }
  return all;
}

LabelSetPtr UnionOf(const LabelSetPtr& a, const LabelSetPtr& b) {
  if (!a || !b) return nullptr;
  if (a == b) return a;
  LabelSet both = a->model.empty() ? *b : *a;
  both.names.insert(a->names.begin(), a->names.end());
  both.names.insert(b->names.begin(), b->names.end());
  both.is_respelt = a->is_respelt || b->is_respelt;
  both.are_plates = a->are_plates || b->are_plates;
  if (both.are_plates) both.model.clear();  // A plate may have any text.
  return std::make_shared<const LabelSet>(std::move(both));
}

ExprPtr WithLabels(const ExprPtr& expr, LabelSetPtr labels) {
  if (!labels) return expr;
  BoundExpr labelled = *expr;
  labelled.labels = std::move(labels);
  return std::make_shared<const BoundExpr>(std::move(labelled));
}

std::string_view CommonSpelling(std::string_view label) {
  for (const auto& [other, common] : kCommonSpellings) {
    if (label == other) return common;
  }
  return label;
}

void RespellConstants(ExprList& operands) {
  const auto tested = std::ranges::find(operands, false, &BoundExpr::is_constant);
  if (tested == operands.end()) return;
  const auto has_other_spelling = [](const std::string& name) {
    return CommonSpelling(name) != name;
  };
  for (ExprPtr& operand : operands) {
    if (!operand->is_constant() || InnermostOf(operand->type) != Type::Text()) continue;
    std::set<std::string> names;
    AddLabelsIn(operand->constant, names);
    const LabelSetPtr labels =
        std::ranges::any_of(names, has_other_spelling) ? LabelsOf(**tested) : nullptr;
    if (labels && labels->is_respelt)
      operand = ConstantExpr(operand->type, RespeltText(operand->value(), *labels));
  }
}

absl::Status CheckLabels(const ExprList& operands) {
  const auto tested = std::ranges::find(operands, false, &BoundExpr::is_constant);
  if (tested == operands.end() || (*tested)->type != Type::Text()) return absl::OkStatus();
  const LabelSetPtr labels = LabelsOf(**tested);
  if (!labels || labels->model.empty()) return absl::OkStatus();
  for (const ExprPtr& operand : operands) {
    if (!operand->is_constant() || operand->type != Type::Text() || operand->constant.IsNull(0))
      continue;
    const std::string name(operand->constant.Text(0));
    if (!labels->names.contains(name))
      return QueryError(labels->model, " has no label '", name, "'", HelpFor(*labels, name));
  }
  return absl::OkStatus();
}

absl::Status CheckSomeLabelPasses(const BoundExpr& test) {
  const auto [labels, passes] = ApplyToLabels(test);
  if (!labels || passes.has_nulls() || CountSet(passes.Truths()) > 0) return absl::OkStatus();
  const std::string pattern = test.args[test.args[1]->is_constant()]->value().ToString();
  std::string letters = pattern;
  std::erase_if(letters, [](char c) { return absl::ascii_ispunct(c); });
  return QueryError(labels->model, " has no label that matches '", pattern, "'",
                    HelpFor(*labels, letters));
}

}  // namespace viva
