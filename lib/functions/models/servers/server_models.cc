#include "functions/models/servers/server_models.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "core/digest.h"
#include "core/images.h"
#include "core/names.h"
#include "core/status.h"
#include "functions/calls.h"
#include "functions/models/model_acceptance.h"
#include "functions/models/questions.h"
#include "functions/models/servers/chat_client.h"
#include "media/jpeg.h"

namespace viva {
namespace {

constexpr int kServerCaptionTokens = 256;
constexpr int kServerAnswerTokens = 16;

Signature ServerSignature(const ModelEntry& model, const Service& service, bool for_clips,
                          bool for_captions) {
  Signature signature{
      .name = std::string(kModelFunction),
      .version = model.version,
      .parameters = {{"image", for_clips ? Type::List(Type::Image()) : Type::Image()},
                     {for_captions ? "prompt" : "question", Type::Text()}},
      .returns = for_captions ? Type::Text() : Type::List(Type::Double()),
      .thread_safe = true,
      .service = service};
  if (!for_captions) signature.parameters.push_back({"choices", Type::List(Type::Text())});
  return signature;
}

// Each choice is quoted, so that one with a comma or a line break stays one.
std::string PromptForChoices(std::string_view question, std::span<const std::string> choices) {
  if (choices.empty()) return absl::StrCat(question, "\nAnswer yes or no.");
  const auto quote = [](std::string* out, const std::string& choice) {
    *out += nlohmann::json(choice).dump();
  };
  return absl::StrCat(question, "\nAnswer with exactly one of these, and nothing else: ",
                      absl::StrJoin(choices, ", ", quote));
}

// It has no recipe, so it stays on a cluster's driver, with the key and the limits.
class ServerFunction final : public Function {
 public:
  ServerFunction(Signature signature, ModelEntry model, std::shared_ptr<ChatClient> client)
      : Function(std::move(signature)), model_(std::move(model)), client_(std::move(client)) {}

  absl::Status Prepare() override {
    RETURN_IF_ERROR(KeyIfAccepted().status());
    client_->Resume();  // A new statement may have a new key.
    return absl::OkStatus();
  }

 private:
  const ChatServer& server() const { return client_->server(); }

  absl::StatusOr<std::string> KeyIfAccepted() const {
    if (!IsAccepted(model_)) {
      return FunctionError("the model ", model_.name, " sends frames to ", server().Destination(),
                           ", which you have not accepted on this machine. If you trust that ",
                           "server, run ACCEPT MODEL ", model_.name);
    }
    if (server().Version() != model_.version) {
      return FunctionError("the settings or prompts of the model ", model_.name, " are not those ",
                           "that its results were made with; run CREATE OR REPLACE MODEL");
    }
    return Prefixed(server().ReadKey(), "the model ", model_.name, " has no key: ");
  }

  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    const absl::StatusOr<std::string> key = KeyIfAccepted();
    if (!key.ok()) return AsFatal(key.status());
    ChatRequest request{.prompt = std::string(input.arguments[1].Text(0))};
    const std::vector<FramePtr>& frames = input.clips.empty() ? input.frames : input.clips[0];
    if (frames.empty()) return std::vector<Value>(1);  // No frame of the clip can be decoded.
    for (const FramePtr& frame : frames) {
      ASSIGN_OR_RETURN(const Image image, frame->ToImage());
      ASSIGN_OR_RETURN(request.jpegs.emplace_back(), EncodeJpeg(image, server().max_side));
    }
    ASSIGN_OR_RETURN(const Value value, signature().returns == Type::Text()
                                            ? Caption(std::move(request), *key, input)
                                            : Probabilities(std::move(request), *key, input));
    return std::vector<Value>(1, value);
  }

  absl::StatusOr<Value> Caption(ChatRequest request, const std::string& key,
                                const CallInput& input) const {
    request.max_tokens = server().max_tokens.value_or(kServerCaptionTokens);
    ASSIGN_OR_RETURN(const ChatReply reply, client_->Complete(request, key, input));
    return Value(reply.text);
  }

  absl::StatusOr<Value> Probabilities(ChatRequest request, const std::string& key,
                                      const CallInput& input) const {
    std::vector<std::string> choices;
    std::size_t longest = 0;  // No text has more tokens than bytes.
    const Value given = input.arguments[2].Get(0);
    for (const Value& choice : given.As<Value::List>())
      longest = std::max(longest, choices.emplace_back(ToUtf8(choice.ToString())).size());
    request.prompt = PromptForChoices(request.prompt, choices);
    request.max_tokens =
        server().max_tokens.value_or(kServerAnswerTokens + static_cast<int>(longest));
    request.wants_probabilities = true;
    ASSIGN_OR_RETURN(const ChatReply reply, client_->Complete(request, key, input));
    Value::List probabilities = ChoiceProbabilities(reply, choices);
    if (!probabilities.empty()) return Value(std::move(probabilities));
    return FunctionError("the model replied \"", QuoteServerText(reply.text, key), "\", which is ",
                         choices.empty() ? "neither yes nor no" : "none of the choices");
  }

  const ModelEntry model_;
  const std::shared_ptr<ChatClient> client_;
};

absl::StatusOr<ExprPtr> CallServer(const ModelEntry& model, bool for_captions, ExprList args,
                                   const ModelContext& context) {
  ASSIGN_OR_RETURN(
      const std::shared_ptr<Function> function,
      context.library.servers().FunctionFor(model, IsClip(args[0]->type), for_captions));
  return BindCall(function, {model.name, std::move(args)});
}

const bool kServerQuestionCalls = RegisterQuestionCalls(
    kServerScheme,
    {.probabilities =
         [](const ModelEntry& model, const ExprPtr& pictures, const ExprPtr& question,
            const ExprPtr& choices, const ModelContext& context) {
           return CallServer(model, /*for_captions=*/false, {pictures, question, choices}, context);
         },
     .caption =
         [](const ModelEntry& model, const ExprPtr& pictures, const ExprPtr& prompt,
            const ModelContext& context) {
           return CallServer(model, /*for_captions=*/true, {pictures, prompt}, context);
         }});

}  // namespace

absl::StatusOr<std::shared_ptr<Function>> ServerModels::FunctionFor(const ModelEntry& model,
                                                                    bool for_clips,
                                                                    bool for_captions) {
  const std::string settings =
      Hasher().Add(model.source).Add(model.version).Add(model.options).Finish();
  const MutexLock lock(mutex_);
  std::shared_ptr<ChatClient>& client = clients_[settings];
  if (!client) {
    ASSIGN_OR_RETURN(ChatServer server, ChatServerOf(model));
    client = std::make_shared<ChatClient>(std::move(server));
  }
  std::shared_ptr<Function>& function = functions_[{settings, model.name, for_clips, for_captions}];
  if (!function) {
    function = std::make_shared<ServerFunction>(
        ServerSignature(model, client->server().service, for_clips, for_captions), model, client);
  }
  return function;
}

}  // namespace viva
