#include "functions/models/servers/chat_client.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "core/names.h"
#include "core/status.h"
#include "files/http_post.h"

namespace viva {
namespace {

constexpr std::size_t kLargestChatReply = 8 << 20;
constexpr int kListedTokens = 5;  // Some servers allow no more.

// Parameters that some servers or models refuse, and that a request can do without.
constexpr unsigned kLogprobsParameter = 1;
constexpr unsigned kTemperatureParameter = 2;
constexpr unsigned kMaxTokensParameter = 4;  // max_completion_tokens then takes its place.

std::string ChatRequestBody(const ChatServer& server, const ChatRequest& request,
                            unsigned left_out) {
  nlohmann::json content = nlohmann::json::array();
  for (const std::string& jpeg : request.jpegs) {
    nlohmann::json& part = content.emplace_back();
    part["type"] = "image_url";
    part["image_url"]["url"] = "data:image/jpeg;base64," + absl::Base64Escape(jpeg);
  }
  content.push_back({{"type", "text"}, {"text", ToUtf8(request.prompt)}});
  nlohmann::json body = {{"model", server.model}, {"stream", false}};
  body["messages"].push_back({{"role", "user"}, {"content", std::move(content)}});
  body[left_out & kMaxTokensParameter ? "max_completion_tokens" : "max_tokens"] =
      request.max_tokens;
  if (!(left_out & kTemperatureParameter)) body["temperature"] = 0;
  if (request.wants_probabilities && !(left_out & kLogprobsParameter)) {
    body["logprobs"] = true;
    body["top_logprobs"] = kListedTokens;
  }
  return body.dump();
}

// One parameter that was sent and that the error names, or 0.
unsigned ParameterRefusedBy(const HttpResponse& response, const ChatRequest& request,
                            unsigned left_out) {
  constexpr std::array kRefusals = {400, 403, 422, 500, 501};
  if (std::ranges::count(kRefusals, response.code) == 0) return 0;
  const auto names = [&](unsigned parameter, const char* pattern) {
    return !(left_out & parameter) && RE2::PartialMatch(response.body, pattern);
  };
  if (request.wants_probabilities && names(kLogprobsParameter, "(?i)log[ _-]?prob"))
    return kLogprobsParameter;
  if (names(kMaxTokensParameter, "max_completion_tokens")) return kMaxTokensParameter;
  return names(kTemperatureParameter, "(?i)temperature") ? kTemperatureParameter : 0;
}

// The error is fatal if every row would meet it, and is Unavailable or Refused if it may pass.
absl::Status StatusOfChatError(const HttpResponse& response, const ChatServer& server,
                               std::string_view key) {
  const int code = response.code;
  const std::string answer = absl::StrCat(server.base_url, " answers HTTP ", code);
  if (code < 400) {
    return AsFatal(FunctionError(answer, ". Redirects are not followed, so that frames and keys ",
                                 "go nowhere else; give the new address as base_url"));
  }
  // These replies often quote the key, in forms that we could not recognise.
  if (code == 401 || code == 403) {
    return AsFatal(FunctionError(
        answer, key.empty() ? ". If it needs a key, name the variable that holds it with key_env"
                            : absl::StrCat(": it refuses the key in ", server.key_env, " for ",
                                           server.model)));
  }
  const std::string said = QuoteServerText(ChatErrorMessage(response.body), key);
  const std::string message = absl::StrCat(answer, said.empty() ? "" : ": ", said);
  if (code == 404 || code == 405) {
    return AsFatal(FunctionError(message, ". Check the name ", server.model,
                                 ", and base_url, which often ends in /v1"));
  }
  if (code == 402 || code == 407 || absl::StrContains(response.body, "insufficient_quota"))
    return AsFatal(FunctionError(message));
  if (code == 429) return Refused(message, response.retry_after_seconds);
  if (code != 408 && code != 409 && code < 500) return FunctionError(message);
  return WithWait(absl::UnavailableError(message), response.retry_after_seconds);
}

absl::StatusOr<ChatReply> ReplyInResponse(const HttpResponse& response, const ChatServer& server,
                                          std::string_view key) {
  if (response.code >= 300) return StatusOfChatError(response, server, key);
  absl::StatusOr<ChatReply> reply = ParseChatReply(response.body);
  if (!reply.ok()) {
    return absl::UnavailableError(
        absl::StrCat(server.base_url, ": ", reply.status().message(), ": \"",
                     QuoteServerText(ChatErrorMessage(response.body), key), "\""));
  }
  if (reply->text.empty()) {
    return FunctionError(reply->is_cut_short
                             ? "the model used up its tokens before it answered; raise max_tokens"
                             : "the model's reply is empty");
  }
  if (key.size() >= kShortestSecretKey && absl::StrContains(reply->text, key))
    return FunctionError("the reply holds the key, so it is neither shown nor stored");
  return reply;
}

absl::Status StatusOfFailedPost(const absl::Status& failure, const ChatServer& server) {
  if (failure.code() == kStopped) return failure;
  const absl::Status named = Prefixed(failure, server.base_url, ": ");
  return absl::IsFailedPrecondition(failure) ? AsFatal(FunctionError(named.message())) : named;
}

}  // namespace

absl::StatusOr<ChatReply> ChatClient::Complete(const ChatRequest& request, const std::string& key,
                                               const CallInput& input) {
  JsonPost post{.url = server_.base_url + "/chat/completions",
                .bearer_token = key,
                .timeout_seconds = server_.timeout_seconds,
                .max_response_bytes = kLargestChatReply};
  absl::StatusOr<ChatReply> reply;
  unsigned left_out = 0;
  unsigned refused = 0;
  // It succeeds whenever sending the same request again would be in vain.
  const auto attempt = [&]() -> ServiceCaller::Values {
    left_out |= refused_parameters_;
    post.body = ChatRequestBody(server_, request, left_out);
    const absl::StatusOr<HttpResponse> response = PostJson(post, input.cancelled);
    refused = response.ok() ? ParameterRefusedBy(*response, request, left_out) : 0;
    if (refused != 0) return std::vector<Value>();
    reply = response.ok() ? ReplyInResponse(*response, server_, key)
                          : StatusOfFailedPost(response.status(), server_);
    // An error may name a parameter by chance, so only a success proves that it was the cause.
    if (response.ok() && response->code < 300) refused_parameters_ |= left_out;
    const absl::Status& status = reply.status();
    // A late refusal of a statement that has ended must not fail the next one.
    if (IsFatal(status) && input.cancelled) return Stopped();
    if (absl::IsUnavailable(status) || absl::IsResourceExhausted(status) || IsFatal(status) ||
        status.code() == kStopped)
      return status;
    return std::vector<Value>();
  };
  for (;; left_out |= refused) {
    RETURN_IF_ERROR(caller_.Call(input, attempt).status());
    if (refused == 0) return reply;
    input.pay(-server_.service.dollars).IgnoreError();  // The request was turned away unserved.
  }
}

std::string QuoteServerText(std::string_view text, std::string_view key) {
  constexpr std::size_t kLongestQuote = 300;
  constexpr std::size_t kLongestInnocentRun = 3;
  // Servers shorten or escape a key that they quote, so each word that shares a run of characters
  // with it is hidden.
  const std::size_t run = std::min(key.size(), kLongestInnocentRun + 1);
  const auto is_part_of_key = [&](std::string_view word) {
    for (std::size_t i = 0; run > 0 && i + run <= word.size(); ++i) {
      if (absl::StrContainsIgnoreCase(key, word.substr(i, run))) return true;
    }
    return false;
  };
  static const RE2 kWord(R"(([^\pC\pZ]+))");
  const std::string start = ToUtf8(text.substr(0, kLongestQuote));
  absl::string_view rest = start;
  std::string quote;
  for (std::string word; RE2::FindAndConsume(&rest, kWord, &word);)
    absl::StrAppend(&quote, quote.empty() ? "" : " ", is_part_of_key(word) ? "***" : word);
  return text.size() > kLongestQuote ? quote + "..." : quote;
}

}  // namespace viva
