#pragma once

#include <chrono>
#include <stop_token>
#include <utility>

#include "absl/status/status.h"
#include "core/stopwatch.h"
#include "viva/options.h"

namespace viva {

// Keeps the caller in touch with a running statement. It belongs to the calling thread, which must
// never go longer than kInterval without calling Poll.
class Monitor {
 public:
  static constexpr std::chrono::milliseconds kInterval{50};

  Monitor(const RunOptions& options, std::stop_token closing)
      : options_(options), closing_(std::move(closing)) {}

  // Reports `progress` now and then. Fails once a stop has been asked for.
  absl::Status Poll();
  // As Poll, but reports at once.
  absl::Status Report();

  Progress progress;

 private:
  const RunOptions& options_;
  std::stop_token closing_;
  Stopwatch since_report_;
  absl::Status status_;
};

}  // namespace viva
