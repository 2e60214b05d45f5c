#include "functions/models/servers/chat_server.h"

#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/strip.h"
#include "core/digest.h"
#include "core/names.h"
#include "core/status.h"
#include "files/http_post.h"
#include "functions/models/questions.h"
#include "functions/service_caller.h"

namespace viva {
namespace {

// Change it with the prompts, the pictures' encoding or the way that replies are read.
constexpr std::string_view kChatPipeline = "chat 1";

constexpr std::string_view kWhereKeysGo =
    "Put the key in an environment variable, and give that variable's name as key_env";

// Reads options that are held as JSON. An absent one leaves its target as it is.
class ServerOptionReader {
 public:
  explicit ServerOptionReader(const nlohmann::json& options) : options_(options) {}

  absl::Status Text(const char* name, std::string& target) const {
    if (!options_.contains(name)) return absl::OkStatus();
    if (!options_[name].is_string()) return QueryError(name, " must be text");
    target = options_[name];
    return absl::OkStatus();
  }

  template <typename T, typename Target>
  absl::Status Number(const char* name, T least, T most, Target& target) const {
    if (!options_.contains(name)) return absl::OkStatus();
    const nlohmann::json& number = options_[name];
    const bool fits = std::is_integral_v<T> ? number.is_number_integer() : number.is_number();
    if (!fits || !(number.get<double>() >= least && number.get<double>() <= most)) {
      return QueryError(name, " must be a ", std::is_integral_v<T> ? "whole " : "", "number from ",
                        least, " to ", most);
    }
    target = number.get<T>();
    return absl::OkStatus();
  }

  absl::Status Rate(std::optional<double>& per_second) const {
    static const std::map<std::string, double> kSeconds = {
        {"s", 1},       {"sec", 1},  {"second", 1},  {"min", 60},
        {"minute", 60}, {"h", 3600}, {"hour", 3600}, {"day", 86400}};
    if (!options_.contains("rate")) return absl::OkStatus();
    const nlohmann::json& rate = options_["rate"];
    double calls = rate.is_number() ? rate.get<double>() : 0;
    std::string unit = rate.is_number() ? "s" : "";
    if (rate.is_string()) {
      RE2::FullMatch(absl::AsciiStrToLower(rate.get<std::string>()),
                     R"(\s*(\d+(?:\.\d+)?)\s*/\s*([a-z]+)\s*)", &calls, &unit);
    }
    if (!kSeconds.contains(unit))
      return QueryError("a rate is written '500/min', or with s, hour or day");
    per_second = calls / kSeconds.at(unit);
    return absl::OkStatus();
  }

 private:
  const nlohmann::json& options_;
};

absl::Status ReadServerLimits(const ServerOptionReader& read, ChatServer& server) {
  Service& service = server.service;
  RETURN_IF_ERROR(read.Number("max_side", 32, 4096, server.max_side));
  RETURN_IF_ERROR(read.Number("max_tokens", 1, 100'000, server.max_tokens));
  RETURN_IF_ERROR(read.Number("timeout", 0.001, 86400.0, server.timeout_seconds));
  RETURN_IF_ERROR(read.Number("concurrency", 1, kMaxServiceConcurrency, service.concurrency));
  RETURN_IF_ERROR(read.Number("retries", 0, 1000, service.retries));
  RETURN_IF_ERROR(read.Number("dollars", 0.0, 1000.0, service.dollars));
  RETURN_IF_ERROR(read.Rate(service.calls_per_second));
  std::string on_error = "raise";
  RETURN_IF_ERROR(read.Text("on_error", on_error));
  if (on_error != "raise" && on_error != "null") return QueryError("on_error is 'raise' or 'null'");
  service.null_on_error = on_error == "null";
  return CheckService(service);
}

absl::StatusOr<ChatServer> ReadChatServer(std::string_view source, const nlohmann::json& options) {
  ChatServer server{.model = std::string(absl::StripPrefix(source, kServerScheme))};
  if (!RE2::FullMatch(server.model, R"([^\pC?]+)") ||
      RE2::PartialMatch(server.model, R"(^[^/]*:[^/]*@|://)")) {
    return QueryError("a model on a server is written 'openai://name', with the server's own name ",
                      "for it. The address goes in base_url");
  }
  if (!options.contains("base_url")) {
    return QueryError("a model on a server needs the server's address, as in ",
                      "WITH (base_url => 'http://localhost:8000/v1')");
  }
  const ServerOptionReader read(options);
  RETURN_IF_ERROR(read.Text("base_url", server.base_url));
  const absl::StatusOr<ApiUrl> url = ParseApiUrl(server.base_url);
  if (!url.ok()) {
    const bool may_hold_key = server.base_url.find_first_of("@?") != std::string::npos;
    return QueryError("cannot use this base_url: ", url.status().message(),
                      may_hold_key ? absl::StrCat(". ", kWhereKeysGo) : "");
  }
  server.base_url = absl::StripSuffix(url->url, "/chat/completions");
  RETURN_IF_ERROR(read.Text("key_env", server.key_env));
  if (options.contains("key_env") && !RE2::FullMatch(server.key_env, R"([A-Za-z_]\w*)"))
    return QueryError("key_env is not the name of a variable. ", kWhereKeysGo);
  if (!server.key_env.empty() && !url->is_private) {
    return QueryError("a key is not sent over plain HTTP, except to this machine; ",
                      "use an https:// base_url");
  }
  RETURN_IF_ERROR(ReadServerLimits(read, server));
  return server;
}

absl::StatusOr<nlohmann::json> ServerOptionsAsJson(const ModelOptions& options) {
  const std::vector<std::string> known = {"base_url", "key_env",   "concurrency", "rate",
                                          "retries",  "timeout",   "on_error",    "dollars",
                                          "max_side", "max_tokens"};
  nlohmann::json json = nlohmann::json::object();
  for (const auto& [given, value] : options) {
    const std::string name = absl::AsciiStrToLower(given);
    if (std::ranges::count(known, name) == 0) {
      if (RE2::PartialMatch(name, "key$|token$|secret|password|auth|bearer|header"))
        return QueryError("a key cannot be an option, since options are stored. ", kWhereKeysGo);
      return UnknownName("option", given, known);
    }
    if (json.contains(name)) return QueryError("the option ", name, " is given twice");
    if (value.Is<std::int64_t>()) {
      json[name] = value.As<std::int64_t>();
    } else if (value.Is<double>()) {
      json[name] = value.As<double>();
    } else if (!value.is_null()) {
      json[name] = ToUtf8(value.ToString());
    }
  }
  return json;
}

// Catches a key that was written where it would be stored.
absl::Status CheckNoKeyIsStored(const ChatServer& server) {
  // Many keys look like names, but those have small letters and name no variable.
  if (std::ranges::any_of(server.key_env, absl::ascii_islower) &&
      !std::getenv(server.key_env.c_str()))
    return QueryError("key_env names no variable that is set. ", kWhereKeysGo);
  const std::string key = server.ReadKey().value_or("");
  if (key.size() >= kShortestSecretKey && absl::StrContains(server.base_url + server.model, key))
    return QueryError("the key may not be a part of base_url or of the name, which are stored");
  return absl::OkStatus();
}

}  // namespace

std::string ChatServer::Version() const {
  Hasher hasher;
  hasher.Add(kChatPipeline).Add(model).Add(base_url).Add(max_side).Add(max_tokens.value_or(0));
  return hasher.FinishHex().substr(0, 32);
}

std::string ChatServer::Destination() const {
  return absl::StrCat(base_url, key_env.empty() ? "" : ", with the key in $", key_env);
}

absl::StatusOr<std::string> ChatServer::ReadKey() const {
  if (key_env.empty()) return "";
  const char* value = std::getenv(key_env.c_str());
  std::string key(absl::StripAsciiWhitespace(value ? value : ""));
  if (key.empty())
    return FunctionError("the variable ", key_env, ", which key_env names, is not set or is empty");
  if (!std::ranges::all_of(key, absl::ascii_isgraph))
    return FunctionError("the key in ", key_env, " has characters that HTTP cannot carry");
  return key;
}

absl::StatusOr<ModelEntry> DescribeServerModel(std::string_view source,
                                               const ModelOptions& options) {
  ASSIGN_OR_RETURN(const nlohmann::json json, ServerOptionsAsJson(options));
  ASSIGN_OR_RETURN(const ChatServer server, ReadChatServer(source, json));
  RETURN_IF_ERROR(CheckNoKeyIsStored(server));
  ModelEntry model;
  model.source = source;
  model.version = server.Version();
  model.task = kQuestionTask;
  model.options = json.dump();
  return model;
}

absl::StatusOr<ChatServer> ChatServerOf(const ModelEntry& model) {
  const auto options = nlohmann::json::parse(model.options, nullptr, /*allow_exceptions=*/false);
  return Prefixed(ReadChatServer(model.source, options), "the stored settings of the model ",
                  model.name, " are wrong: ");
}

}  // namespace viva
