#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "viva/type.h"
#include "viva/value.h"

namespace viva {

struct Parameter {
  std::string name;
  // Arguments are converted to this type. With none, any argument is taken as it is.
  std::optional<Type> type;
  // What the function is given if a call leaves the argument out. It may be NULL.
  std::optional<Value> default_value;
  // An IMAGE then arrives in the memory of the database's first GPU, if it uses any.
  bool on_device = false;
};

// One value for each parameter. An IMAGE arrives as an Image that the function may keep or change,
// an AUDIO as an Audio, and a clip as a Value::List of Images.
using Arguments = std::vector<Value>;

// How to treat a function that mostly waits for a server. Its calls take no core while they wait,
// and stay in this process when there is a cluster. A time limit is the function's own to set.
struct Service {
  int concurrency = 1;  // The most calls under way at once.
  // Calls, retries included, start no closer together than this allows.
  std::optional<double> calls_per_second;
  int retries = 0;  // After a failure, with pauses that grow.
  // A call that still fails gives NULL, and not an error. The next query tries it again.
  bool null_on_error = false;
  double dollars = 0;  // For one row. Every try counts, unless it is Refused.
};

// For a Service to return when the server turns a call away unserved, as with HTTP's 429. It costs
// nothing, and no call starts for so many seconds.
inline absl::Status Refused(std::string_view why, double wait_seconds = 0) {
  absl::Status status = absl::ResourceExhaustedError(why);
  status.SetPayload("viva/wait", absl::Cord(std::to_string(static_cast<std::int64_t>(
                                     1000 * std::clamp(wait_seconds, 0.0, 3600.0)))));
  return status;
}

// A user's function. Its results are cached under its name, its version and its arguments, so it
// must give the same result for the same arguments. Where an argument is NULL it is not called, and
// the result is NULL. It reports a failure by returning an error or by throwing.
//
// It is called on the database's worker threads, and must not use the database. After a stop, a
// call under way may outlive the query, but never the Database.
struct FunctionDefinition {
  // Change it whenever the function would give other results.
  std::string version;
  std::vector<Parameter> parameters;
  // BOOLEAN, BIGINT, DOUBLE, TEXT, DATE, TIMESTAMP, INTERVAL, a list of one of them, DETECTIONS or
  // VECTOR.
  Type returns;

  // Set one of these. `call_batch` returns a value for each row; if it fails, it is given the rows
  // again one at a time, to find the row at fault and keep the others.
  std::function<absl::StatusOr<Value>(const Arguments& row)> call;
  std::function<absl::StatusOr<std::vector<Value>>(const std::vector<Arguments>& rows)> call_batch;
  // The most rows that `call_batch` is given at once.
  int batch_size = 16;

  // Seconds for one row. Without it, the cost is measured.
  std::optional<double> cost;
  // Whether several threads may be in the function at once.
  bool thread_safe = false;
  // If set, its `concurrency` takes the place of `thread_safe`.
  std::optional<Service> service{};
};

}  // namespace viva
