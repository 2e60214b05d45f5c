#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "store/catalog.h"
#include "viva/function.h"
#include "viva/options.h"

// The settings of a model on a server with OpenAI's chat interface; see docs/servers.md.

namespace viva {

inline constexpr std::string_view kServerScheme = "openai://";

// A shorter key is a placeholder, such as "none", and may occur in a text by chance.
inline constexpr std::size_t kShortestSecretKey = 12;

inline bool IsServerSource(std::string_view source) { return source.starts_with(kServerScheme); }

struct ChatServer {
  // Covers what decides answers, and so leaves out the key, the limits and the price.
  std::string Version() const;
  // Says where frames and a key would go, for a user who must decide whether to accept that.
  std::string Destination() const;
  // Reads the key from the environment. It is empty if there is no `key_env`.
  absl::StatusOr<std::string> ReadKey() const;

  std::string model;  // As the server names it.
  std::string base_url;
  std::string key_env;
  int max_side = 1024;
  std::optional<int> max_tokens;
  double timeout_seconds = 120;
  Service service{.concurrency = 4, .retries = 3};
};

// The entry for CREATE MODEL, with no name yet. It sends nothing. An error quotes no value that
// could be a key.
absl::StatusOr<ModelEntry> DescribeServerModel(std::string_view source,
                                               const ModelOptions& options);

// An entry may have been written by anyone, so this checks it as DescribeServerModel does.
absl::StatusOr<ChatServer> ChatServerOf(const ModelEntry& model);

}  // namespace viva
