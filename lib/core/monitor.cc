#include "core/monitor.h"

#include "core/status.h"

namespace viva {

absl::Status Monitor::Poll() {
  constexpr double kReportSeconds = 0.1;
  if (options_.on_progress && since_report_.seconds() >= kReportSeconds) return Report();
  if (options_.stop_token.stop_requested() || closing_.stop_requested()) status_.Update(Stopped());
  return status_;
}

absl::Status Monitor::Report() {
  if (status_.ok() && options_.on_progress) {
    status_ = Catching(kStopped, [&] {
      options_.on_progress(progress);
      return absl::OkStatus();
    });
  }
  since_report_ = {};
  return Poll();
}

}  // namespace viva
