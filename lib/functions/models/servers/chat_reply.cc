#include "functions/models/servers/chat_reply.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>

#include "absl/strings/str_replace.h"
#include "core/names.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::string_view kEndOfReasoning = "</think>";
constexpr int kMaxReplyDepth = 32;

// Discarded if it is not JSON. Deep parts are left out, since copying or printing them recurses.
nlohmann::json ParseShallowJson(std::string_view text) {
  const auto is_shallow = [](int depth, auto /*event*/, auto& /*value*/) {
    return depth < kMaxReplyDepth;
  };
  return nlohmann::json::parse(text, is_shallow, /*allow_exceptions=*/false);
}

// Null where the JSON has no such part.
const nlohmann::json& JsonAt(const nlohmann::json& json, const char* pointer) {
  static const nlohmann::json kAbsent;
  const nlohmann::json::json_pointer path(pointer);
  return json.contains(path) ? json[path] : kAbsent;
}

std::optional<ChatReply::Candidate> ReadCandidateToken(const nlohmann::json& json) {
  const nlohmann::json& token = JsonAt(json, "/token");
  const nlohmann::json& logprob = JsonAt(json, "/logprob");
  if (!token.is_string() || !logprob.is_number()) return std::nullopt;
  // A token may be a part of a character, and only its bytes can then tell which.
  const nlohmann::json& bytes = JsonAt(json, "/bytes");
  std::string text = token;
  if (bytes.is_array() && !bytes.empty() &&
      std::ranges::all_of(bytes, &nlohmann::json::is_number)) {
    text.clear();
    for (const nlohmann::json& byte : bytes) text += static_cast<char>(byte.get<int>());
  }
  // Some servers spell a space as their tokenizer does.
  return ChatReply::Candidate{absl::StrReplaceAll(text, {{"\u0120", " "}, {"\u2581", " "}}),
                              std::exp(std::min(0.0, logprob.get<double>()))};
}

std::vector<ChatReply::Token> ReadReplyTokens(const nlohmann::json& content) {
  std::vector<ChatReply::Token> tokens;
  if (!content.is_array()) return tokens;
  std::string text;
  for (const nlohmann::json& entry : content) {
    const std::optional<ChatReply::Candidate> chosen = ReadCandidateToken(entry);
    if (!chosen) return {};
    ChatReply::Token& token = tokens.emplace_back(ChatReply::Token{*chosen, {}});
    for (const nlohmann::json& listed : JsonAt(entry, "/top_logprobs")) {
      const std::optional<ChatReply::Candidate> other = ReadCandidateToken(listed);
      if (other && other->text != chosen->text) token.others.push_back(*other);
    }
    text += chosen->text;
    if (absl::StripTrailingAsciiWhitespace(text).ends_with(kEndOfReasoning)) {
      tokens.clear();
      text.clear();
    }
  }
  return tokens;
}

// In lower case, without the quotes, emphasis and full stop around it.
std::string BareAnswer(std::string_view text) {
  std::string lower;
  for (std::int32_t code = 0; !text.empty();) {
    const std::string_view character = TakeCharacter(text, code);
    if (code < 0) {
      lower += character;
      continue;
    }
    std::array<utf8proc_uint8_t, 4> bytes{};
    lower.append(bytes.begin(),
                 bytes.begin() + utf8proc_encode_char(utf8proc_tolower(code), bytes.data()));
  }
  static const RE2 kDecoration(R"(^[\s"'`*“„«]+|[\s"'`*”“».,!。]+$)");
  RE2::GlobalReplace(&lower, kDecoration, "");
  return lower;
}

std::string BareAnswerWithoutArticle(std::string_view text) {
  static const RE2 kArticle("^(a|an|the) +");
  std::string bare = BareAnswer(text);
  RE2::Replace(&bare, kArticle, "");
  return bare;
}

std::string ExactAnswer(std::string_view text) { return std::string(text); }

// Tries ever looser comparisons. One that fits two choices decides nothing.
std::optional<std::size_t> FindRepliedChoice(std::string_view text,
                                             std::span<const std::string> choices) {
  for (const auto form : {ExactAnswer, BareAnswer, BareAnswerWithoutArticle}) {
    const std::string said = form(text);
    if (!said.empty() && std::ranges::count(choices, said, form) == 1)
      return std::ranges::find(choices, said, form) - choices.begin();
  }
  return std::nullopt;
}

// "No, it is shut" is an answer, but "No idea", "Yes and no" and "Yes, no" are not.
std::optional<std::size_t> FindYesOrNo(std::string_view text) {
  static const RE2 kOpening(R"(^(yes|no)["'*]*(?:$|[,.!:;]\s|\s*\n|\s+[-–]\s|\s*—))");
  static const RE2 kBoth(R"(^(?:yes\W+(?:(?:and|or)\W+)?no|no\W+(?:(?:and|or)\W+)?yes)$)");
  const std::string bare = BareAnswer(text);
  std::string word;
  if (!RE2::PartialMatch(bare, kOpening, &word) || RE2::PartialMatch(bare, kBoth))
    return std::nullopt;
  return word == "yes" ? 0 : 1;
}

// The choices that a reply may come to be once it begins with `start`.
std::vector<std::size_t> ChoicesBeginningWith(std::string_view start,
                                              std::span<const std::string> choices) {
  const std::string bare = BareAnswer(start);
  // Punctuation after a word ends the answer.
  const bool has_ended = start.ends_with('.') || start.ends_with('"') || start.ends_with('\n');
  std::vector<std::size_t> open;
  std::vector<std::size_t> whole;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const std::array forms = {BareAnswer(choices[i]), BareAnswerWithoutArticle(choices[i])};
    if (forms[0].starts_with(bare) || forms[1].starts_with(bare)) open.push_back(i);
    if (forms[0] == bare || forms[1] == bare) whole.push_back(i);
  }
  return has_ended && !whole.empty() ? whole : open;
}

// Follows the reply's tokens until only its own choice is left. Each token that was passed over
// gives its probability to the choices that it would have led to. Empty if the tokens do not spell
// the reply.
std::vector<double> WeighChoices(std::span<const ChatReply::Token> tokens,
                                 std::span<const std::string> choices, std::size_t replied) {
  std::vector<double> weights(choices.size());
  std::string start;
  double reached = 1;   // The probability of `start`.
  double unlisted = 0;  // The most that a token which the server has not listed can weigh.
  for (const ChatReply::Token& token : tokens) {
    const std::string before = std::exchange(start, start + token.chosen.text);
    if (BareAnswer(start).empty()) continue;
    double rest = 1 - token.chosen.probability;
    double least = token.chosen.probability;
    for (const auto& [text, probability] : token.others) {
      rest -= probability;
      least = std::min(least, probability);
      if (BareAnswer(before + text).empty()) continue;
      const std::vector<std::size_t> open = ChoicesBeginningWith(before + text, choices);
      for (const std::size_t i : open)
        weights[i] += reached * probability / static_cast<double>(open.size());
    }
    unlisted = reached * std::clamp(rest, 0.0, least);
    reached *= token.chosen.probability;
    const std::vector<std::size_t> open = ChoicesBeginningWith(start, choices);
    if (std::ranges::count(open, replied) == 0) return {};
    if (open.size() == 1) break;
  }
  if (BareAnswer(start).empty() || reached == 0) return {};
  // A reply is not certain merely because the server has listed no rival.
  if (std::reduce(weights.begin(), weights.end()) == weights[replied]) {
    const double share = unlisted / static_cast<double>(choices.size() - 1);
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] += i == replied ? 0 : share;
  }
  constexpr double kWinsTies = 1 + 1e-9;
  weights[replied] += reached * kWinsTies;
  return weights;
}

}  // namespace

absl::StatusOr<ChatReply> ParseChatReply(std::string_view body) {
  const nlohmann::json json = ParseShallowJson(body);
  if (json.is_discarded()) return FunctionError("the reply is not JSON");
  const nlohmann::json& message = JsonAt(json, "/choices/0/message");
  if (!message.is_object()) return FunctionError("the reply is not a chat completion");
  ChatReply reply{.tokens = ReadReplyTokens(JsonAt(json, "/choices/0/logprobs/content")),
                  .is_cut_short = JsonAt(json, "/choices/0/finish_reason") == "length"};
  const nlohmann::json& content = JsonAt(message, "/content");
  if (content.is_string()) reply.text = content;
  if (content.is_array()) {
    for (const nlohmann::json& part : content) {
      if (JsonAt(part, "/type") == "text" && JsonAt(part, "/text").is_string())
        reply.text += part["text"];
    }
  }
  if (const std::size_t end = reply.text.rfind(kEndOfReasoning); end != std::string::npos)
    reply.text.erase(0, end + kEndOfReasoning.size());
  absl::StripAsciiWhitespace(&reply.text);
  if (reply.text.starts_with("<think>")) reply.text.clear();
  return reply;
}

std::string ChatErrorMessage(std::string_view body) {
  const nlohmann::json json = ParseShallowJson(body);
  if (json.is_discarded()) return ToUtf8(body);
  for (const char* pointer : {"/error/message", "/error", "/message", "/detail"}) {
    if (JsonAt(json, pointer).is_string()) return JsonAt(json, pointer);
  }
  return json.dump();
}

Value::List ChoiceProbabilities(const ChatReply& reply, std::span<const std::string> choices) {
  static const std::array<std::string, 2> kYesAndNo = {"yes", "no"};
  const std::optional<std::size_t> replied =
      choices.empty() ? FindYesOrNo(reply.text) : FindRepliedChoice(reply.text, choices);
  if (!replied) return {};
  if (choices.empty()) choices = kYesAndNo;
  const std::vector<double> weights = WeighChoices(reply.tokens, choices, *replied);
  Value::List probabilities(choices.size());
  probabilities[*replied] = 1.0;
  const double total = std::reduce(weights.begin(), weights.end());
  for (std::size_t i = 0; i < weights.size(); ++i) probabilities[i] = weights[i] / total;
  return probabilities;
}

}  // namespace viva
