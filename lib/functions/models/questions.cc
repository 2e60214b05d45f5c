#include "functions/models/questions.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <string>

#include "absl/strings/ascii.h"
#include "core/images.h"
#include "core/status.h"
#include "functions/coercion.h"
#include "functions/scalar/min_score.h"

namespace viva {
namespace {

// With these limits and a whole clip, a prompt fits in SmolVLM's 8,192 tokens, even at a token for
// each byte. Cutting a longer one short would change what it asks.
constexpr std::size_t kMostQuestionBytes = 4000;
constexpr std::size_t kMostChoiceBytes = 1500;
constexpr std::size_t kMostChoices = 100;

constexpr double kEvenOdds = 0.5;

auto& QuestionCallsByPrefix() {
  static std::map<std::string_view, QuestionCalls> calls;
  return calls;
}

// Of the prefixes of a text, the longest sorts last.
const QuestionCalls& QuestionCallsOf(const ModelEntry& model) {
  auto longest_first = std::views::reverse(QuestionCallsByPrefix());
  return std::ranges::find_if(
             longest_first,
             [&](const auto& entry) { return model.source.starts_with(entry.first); })
      ->second;
}

using ArgumentCheck = std::function<absl::StatusOr<Value>(const Value& value)>;

// The argument as `check` leaves it. A constant fails now, and any other in the row at fault.
absl::StatusOr<ExprPtr> CheckedArgument(const CallSite& site, const std::string& name,
                                        const ExprPtr& given, const Type& type,
                                        const ArgumentCheck& check) {
  const std::string prefix = absl::StrCat("argument ", name, " of ", site.name, ": ");
  ASSIGN_OR_RETURN(const ExprPtr fitted,
                   Prefixed(given ? Coerce(given, type) : QueryError("it is missing"), prefix));
  const auto apply = [prefix, check](std::span<const Value> args) -> absl::StatusOr<Value> {
    return args[0].is_null() ? args[0] : Prefixed(check(args[0]), prefix);
  };
  if (!fitted->is_constant()) return ScalarExpr(name, type, {fitted}, ByValue(type, apply));
  const Value constant = fitted->value();
  ASSIGN_OR_RETURN(const Value checked, apply({&constant, 1}));
  return ConstantExpr(type, checked);
}

absl::StatusOr<Value> CheckQuestionText(const Value& value) {
  const auto& text = value.As<std::string>();
  if (absl::StripAsciiWhitespace(text).empty()) return QueryError("it is empty");
  if (text.size() > kMostQuestionBytes)
    return QueryError("it is too long, with ", text.size(), " bytes; the limit is ",
                      kMostQuestionBytes);
  return value;
}

// A model favours some places in a list. In one order, the same choices always get the same answer,
// and share their cached results.
absl::StatusOr<Value> SortChoices(const Value& value) {
  std::vector<std::string> choices;
  for (const Value& choice : value.As<Value::List>()) {
    if (choice.is_null()) return QueryError("a choice is NULL");
    if (absl::StripAsciiWhitespace(choices.emplace_back(choice.As<std::string>())).empty())
      return QueryError("a choice is empty");
  }
  SortDistinct(choices);
  if (choices.size() < 2 || choices.size() > kMostChoices)
    return QueryError("it needs from 2 to ", kMostChoices, " different choices, not ",
                      choices.size());
  std::size_t bytes = 0;
  for (const std::string& choice : choices) bytes += choice.size();
  if (bytes > kMostChoiceBytes)
    return QueryError("they are too long, with ", bytes, " bytes in all; the limit is ",
                      kMostChoiceBytes);
  return Value::List(choices.begin(), choices.end());
}

absl::StatusOr<Value> ThinClip(std::span<const Value> args) {
  if (args[0].is_null()) return Value();
  Value::List frames = args[0].As<Value::List>();
  std::erase_if(frames, [](const Value& frame) { return frame.is_null(); });
  if (frames.empty()) return Value();
  const std::size_t count = std::min(frames.size(), kMostFramesAskedAbout);
  Value::List kept;
  for (std::size_t i = 0; i < count; ++i)
    kept.push_back(frames[(2 * i + 1) * frames.size() / (2 * count)]);
  return kept;
}

absl::StatusOr<ExprPtr> PicturesArgument(const CallSite& site, const ExprPtr& given) {
  if (given && IsClip(given->type))
    return ScalarExpr("thinned", given->type, {given}, ByValue(given->type, ThinClip));
  return Prefixed(given ? Coerce(given, Type::Image()) : QueryError("it is missing"),
                  "argument image of ", site.name, ": ");
}

// One row of what QuestionCalls::probabilities gives.
class AnswerProbabilities {
 public:
  AnswerProbabilities(const Column& lists, std::size_t row)
      : values_(lists.child(0)),
        begin_(lists.data().offsets[RowIn(lists, row)]),
        size_(lists.data().offsets[RowIn(lists, row) + 1] - begin_) {}

  std::size_t size() const { return size_; }
  double operator[](std::size_t i) const {
    return values_.IsNull(begin_ + i) ? 0 : values_.data().doubles[begin_ + i];
  }

  absl::Status Check(std::size_t count, bool has_min_score) const {
    if (size_ != count) return FunctionError("the model did not score each answer");
    for (std::size_t i = 0; has_min_score && i < size_; ++i) {
      if (values_.IsNull(begin_ + i))
        return QueryError("min_score needs probabilities, and this model gives none");
    }
    return absl::OkStatus();
  }

 private:
  const Column& values_;
  std::size_t begin_;
  std::size_t size_;
};

// (probabilities, least, whether the user gave `least`) -> BOOLEAN
Column IsAnsweredYes(std::span<const Column> args, std::size_t size, Faults& faults) {
  const double least = args[1].data().doubles[0];
  const bool has_min_score = args[2].IsTrue(0);
  return MapRowNumbers(args, size, faults, [&](std::size_t row) -> absl::StatusOr<bool> {
    const AnswerProbabilities yes_and_no(args[0], row);
    RETURN_IF_ERROR(yes_and_no.Check(2, has_min_score));
    return yes_and_no[0] >= least;
  });
}

// (probabilities, least, whether the user gave `least`, choices) -> TEXT
Column LikeliestChoice(std::span<const Column> args, std::size_t size, Faults& faults) {
  const double least = args[1].data().doubles[0];
  const bool has_min_score = args[2].IsTrue(0);
  using Choice = absl::StatusOr<std::optional<std::string_view>>;
  return MapRowNumbers(args, size, faults, [&](std::size_t row) -> Choice {
    const AnswerProbabilities probabilities(args[0], row);
    const std::uint32_t* offsets = &args[3].data().offsets[RowIn(args[3], row)];
    RETURN_IF_ERROR(probabilities.Check(offsets[1] - offsets[0], has_min_score));
    std::size_t best = 0;
    for (std::size_t i = 1; i < probabilities.size(); ++i) {
      if (probabilities[i] > probabilities[best]) best = i;
    }
    if (has_min_score && probabilities[best] < least) return std::nullopt;
    return args[3].child(0).Text(offsets[0] + best);
  });
}

absl::StatusOr<ExprPtr> BindAsk(const ModelEntry& model, CallSite site,
                                const ModelContext& context) {
  const bool has_min_score = site.named.contains("min_score");
  ASSIGN_OR_RETURN(const std::optional<double> least, TakeThreshold("min_score", model, site));
  const std::vector<Field> parameters = {{"image"}, {"question"}, {"choices"}};
  ASSIGN_OR_RETURN(const ExprList args, MatchArguments(site, parameters, {"min_score"}));
  ASSIGN_OR_RETURN(const ExprPtr pictures, PicturesArgument(site, args[0]));
  ASSIGN_OR_RETURN(const ExprPtr question,
                   CheckedArgument(site, "question", args[1], Type::Text(), CheckQuestionText));
  const Type texts = Type::List(Type::Text());
  ASSIGN_OR_RETURN(const ExprPtr choices,
                   args[2] ? CheckedArgument(site, "choices", args[2], texts, SortChoices)
                           : ConstantExpr(texts, Value::List()));
  ASSIGN_OR_RETURN(const ExprPtr probabilities, QuestionCallsOf(model).probabilities(
                                                    model, pictures, question, choices, context));
  ExprList read = {probabilities, ConstantExpr(Type::Double(), least.value_or(kEvenOdds)),
                   ConstantExpr(Type::Boolean(), has_min_score)};
  if (!args[2]) return ScalarExpr("is_yes", Type::Boolean(), std::move(read), IsAnsweredYes);
  read.push_back(choices);
  return ScalarExpr("likeliest", Type::Text(), std::move(read), LikeliestChoice);
}

absl::StatusOr<ExprPtr> BindCaption(const ModelEntry& model, const CallSite& site,
                                    const ModelContext& context) {
  const std::vector<Field> parameters = {{"image"}, {"prompt"}};
  ASSIGN_OR_RETURN(ExprList args, MatchArguments(site, parameters));
  ASSIGN_OR_RETURN(const ExprPtr pictures, PicturesArgument(site, args[0]));
  const std::string usual(IsClip(pictures->type) ? kDefaultClipCaptionPrompt
                                                 : kDefaultCaptionPrompt);
  if (!args[1]) args[1] = ConstantExpr(Type::Text(), usual);
  ASSIGN_OR_RETURN(const ExprPtr prompt,
                   CheckedArgument(site, "prompt", args[1], Type::Text(), CheckQuestionText));
  return QuestionCallsOf(model).caption(model, pictures, prompt, context);
}

bool WantsCaption(const ModelEntry& model, const CallSite& site) {
  if (model.name == kAsk || model.name == kCaption) return model.name == kCaption;
  return site.named.contains("prompt") || (site.args.size() < 2 && site.named.empty());
}

}  // namespace

bool RegisterQuestionCalls(std::string_view prefix, QuestionCalls calls) {
  QuestionCallsByPrefix()[prefix] = calls;
  return true;
}

absl::StatusOr<ExprPtr> BindQuestionModel(const ModelEntry& model, CallSite site,
                                          const ModelContext& context) {
  if (WantsCaption(model, site)) return BindCaption(model, site, context);
  return BindAsk(model, std::move(site), context);
}

}  // namespace viva
