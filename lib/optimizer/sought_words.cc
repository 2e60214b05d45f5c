#include "optimizer/sought_words.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/labels.h"
#include "exec/eval/subplan_runner.h"
#include "plan/hints.h"
#include "plan/nodes.h"

namespace viva {
namespace {

using WordEffect = SoughtWords::Effect;

// A condition is tried with up to so many detections, since it may count them.
constexpr int kMostTrialDetections = 12;
constexpr std::size_t kMostWordsTried = 32;

WordEffect OppositeOf(WordEffect effect) {
  if (effect == WordEffect::kUnknown) return effect;
  return effect == WordEffect::kHelps ? WordEffect::kHinders : WordEffect::kHelps;
}

// Embeddings mostly miss a negation: "no helmet" lies near pictures of helmets.
bool HasNegation(std::string_view text) {
  constexpr auto kNegations = std::to_array<std::string_view>(
      {"no", "not", "none", "nobody", "nothing", "never", "neither", "without", "missing", "t"});
  const std::string lower = absl::AsciiStrToLower(text);
  const std::vector<std::string_view> words = absl::StrSplit(lower, absl::ByAnyChar(" ,.?!'-"));
  return std::ranges::find_first_of(words, kNegations) != words.end();
}

// Whether the value says what a picture shows.
bool DescribesPicture(const BoundExpr& expr) {
  if (!expr.has_call) return false;
  if (!expr.words.empty()) return true;
  return expr.type == Type::Detections() && (expr.labels || expr.reads_pixels());
}

// A condition, or any other value, that is made from one description of a picture.
class TestOfDescription {
 public:
  static std::optional<TestOfDescription> Of(const ExprPtr& expr) {
    ExprList descriptions;
    bool reads_more = false;
    const std::function<ExprPtr(const ExprPtr&)> replace = [&](const ExprPtr& part) -> ExprPtr {
      if (DescribesPicture(*part)) return InputExpr(Intern(descriptions, part), {"", part->type});
      if (part->kind == BoundExpr::Kind::kSubstitution) return Rewrite(part->args[0], replace);
      reads_more |= part->is_input() || part->is_join_probe() || part->function != nullptr;
      return nullptr;
    };
    TestOfDescription test;
    test.test_ = Rewrite(expr, replace);
    if (descriptions.empty()) return std::nullopt;
    test.description_ = descriptions[0];
    test.can_be_tried_ = !reads_more && descriptions.size() == 1 && expr->type == Type::Boolean();
    return test;
  }

  std::vector<SoughtWords> Words(const QueryContext& context) const {
    std::vector<std::string> texts = description_->words;
    if (texts.empty()) AddLabelsIn(test_, texts);
    texts.resize(std::min(texts.size(), kMostWordsTried));
    std::vector<SoughtWords> words;
    for (const std::string& text : texts) words.push_back({text, EffectOf(text, context)});
    // Of several phrases or choices, the condition may be about only some.
    const auto is_unknown = [](const auto& one) { return one.effect == WordEffect::kUnknown; };
    if (!std::ranges::all_of(words, is_unknown)) std::erase_if(words, is_unknown);
    for (SoughtWords& one : words) {
      if (HasNegation(one.text)) one.effect = WordEffect::kUnknown;
    }
    return words;
  }

 private:
  void AddLabelsIn(const ExprPtr& expr, std::vector<std::string>& labels) const {
    const LabelSetPtr possible = LabelsOf(*description_);
    Walk(expr, [&](const ExprPtr& part) {
      if (part->body) AddLabelsIn(part->body, labels);
      if (!part->is_constant() || part->type != Type::Text() || part->constant.IsNull(0)) return;
      std::string text(part->constant.Text(0));
      if (!possible || possible->names.contains(text)) labels.push_back(std::move(text));
    });
  }

  // The description of a picture that does not show the words, and then those of some that do.
  std::vector<Value> TrialsFor(const std::string& text) const {
    if (description_->type == Type::Boolean()) return {false, true};
    if (description_->type == Type::Text()) return {std::string(), text};
    if (description_->type != Type::Detections()) return {};
    std::vector<Detection> found;
    std::vector<Value> trials = {Value(found)};
    for (int i = 0; i < kMostTrialDetections; ++i) {
      found.push_back({text});
      trials.emplace_back(found);
    }
    return trials;
  }

  // Trying the condition tells its sense, however it is written: with !=, IN, a count or a lambda.
  WordEffect EffectOf(const std::string& text, const QueryContext& context) const {
    const std::vector<Value> trials = TrialsFor(text);
    if (!can_be_tried_ || trials.empty()) return WordEffect::kUnknown;
    QueryContext unmetered = context.Unmetered();
    const absl::StatusOr<Column> holds =
        SubplanRunner(Standalone({.outputs = {NullOnError(test_)}}, std::nullopt), unmetered)
            .Run(Batch{trials.size(), {Column::Of(description_->type, trials)}});
    if (!holds.ok()) return WordEffect::kUnknown;
    const std::size_t truths = CountSet(holds->Truths());
    if (truths == 0 || truths == trials.size()) return WordEffect::kUnknown;
    return holds->IsTrue(0) ? WordEffect::kHinders : WordEffect::kHelps;
  }

  ExprPtr test_;  // Its input 0 is the description.
  ExprPtr description_;
  bool can_be_tried_ = false;
};

void AddSoughtWords(const ExprPtr& expr, bool is_negated, const QueryContext& context,
                    std::vector<SoughtWords>& all) {
  if (!expr->has_call) return;
  if (expr->kind == BoundExpr::Kind::kSubstitution)
    return AddSoughtWords(expr->args[0], is_negated, context, all);
  if (expr->words.empty() && (IsJunction(*expr) || expr->IsScalar("NOT"))) {
    for (const ExprPtr& arg : expr->args)
      AddSoughtWords(arg, is_negated != expr->IsScalar("NOT"), context, all);
    return;
  }
  const std::optional<TestOfDescription> test = TestOfDescription::Of(expr);
  for (SoughtWords words : test ? test->Words(context) : std::vector<SoughtWords>()) {
    if (is_negated) words.effect = OppositeOf(words.effect);
    const auto same = std::ranges::find(all, words.text, &SoughtWords::text);
    if (same == all.end()) {
      all.push_back(std::move(words));
    } else if (same->effect != words.effect) {
      same->effect = WordEffect::kUnknown;
    }
  }
}

}  // namespace

std::vector<SoughtWords> WordsSoughtBy(const ExprPtr& expr, const QueryContext& context) {
  std::vector<SoughtWords> all;
  AddSoughtWords(expr, /*is_negated=*/false, context, all);
  return all;
}

}  // namespace viva
