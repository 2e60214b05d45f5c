#pragma once

#include <memory>

#include "absl/time/time.h"
#include "viva/remote.h"

namespace viva {

// Reads http:// and https://, and keeps its connections open. It lists nothing.
std::unique_ptr<RemoteFiles> MakeHttpFiles(double timeout_seconds);

// How long the server behind this error of theirs has asked to be left alone, or zero.
absl::Duration RetryAfterIn(const absl::Status& status);

// Connects, and fails unless the server has a trusted certificate for that very host.
absl::Status CheckCertificate(const std::string& host, int port, double timeout_seconds,
                              const std::stop_token& stop);

}  // namespace viva
