#pragma once

#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "core/function.h"
#include "functions/models/servers/chat_reply.h"
#include "functions/models/servers/chat_server.h"
#include "functions/service_caller.h"

namespace viva {

struct ChatRequest {
  std::vector<std::string> jpegs;
  std::string prompt;
  int max_tokens = 0;
  bool wants_probabilities = false;
};

// Talks to one model on a server, within its limits. No error or reply holds the key. Thread-safe.
class ChatClient {
 public:
  explicit ChatClient(ChatServer server) : server_(std::move(server)), caller_(server_.service) {}

  const ChatServer& server() const { return server_; }

  // The reply has some text. After a fatal error, such as a wrong key, nothing is sent until
  // Resume.
  absl::StatusOr<ChatReply> Complete(const ChatRequest& request, const std::string& key,
                                     const CallInput& input);
  void Resume() { caller_.Resume(); }

 private:
  const ChatServer server_;
  ServiceCaller caller_;
  // The optional parameters that this server does not take, as bits.
  std::atomic<unsigned> refused_parameters_ = 0;
};

// A server's words, for an error: on one short line, and without any part of the key.
std::string QuoteServerText(std::string_view text, std::string_view key);

}  // namespace viva
