#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Sends JSON to a web API. Unlike the requests of http.h, these carry the user's data, so they go
// to the given address alone.

namespace viva {

struct ApiUrl {
  std::string url;          // In a standard form, with no slash at the end.
  bool is_private = false;  // Nobody else can read the traffic: it is HTTPS, or stays on loopback.
};

// Takes an HTTP or HTTPS URL with no login, query or fragment. Since those may be secrets, an error
// does not quote the text.
absl::StatusOr<ApiUrl> ParseApiUrl(std::string_view text);

struct JsonPost {
  std::string url;
  std::string bearer_token;  // None if empty.
  std::string body;
  double timeout_seconds = 0;  // For the whole exchange.
  std::size_t max_response_bytes = 0;
};

struct HttpResponse {
  int code = 0;
  std::string body;
  double retry_after_seconds = 0;
};

// Sends the request exactly once, and follows no redirect. Any HTTP code is a success. It fails
// with Stopped(), with OutOfRangeError for a response that is too large, with UnavailableError for
// trouble that may pass, or else with FailedPreconditionError.
absl::StatusOr<HttpResponse> PostJson(const JsonPost& post, const std::atomic<bool>& cancelled);

}  // namespace viva
