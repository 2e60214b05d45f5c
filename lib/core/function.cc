#include "core/function.h"

#include <algorithm>

#include "core/column_builder.h"
#include "core/status.h"
#include "core/stopwatch.h"
#include "core/values.h"

namespace viva {

// A moving average, which can fall at once, since a first call often pays for warming up.
void Function::Measure(std::size_t rows, double seconds) {
  const double now = seconds / static_cast<double>(rows);
  const double before = measured_cost_;
  measured_cost_ = before == 0 ? now : std::min(0.8 * before + 0.2 * now, 4 * now);
}

void Function::MeasureEncoding(std::size_t rows, double seconds) {
  const double now = seconds / static_cast<double>(rows);
  encoding_cost_ = measured_cost_ == 0 ? now : (encoding_cost_ + now) / 2;
}

absl::StatusOr<Column> Function::Call(const CallInput& input, double& seconds) {
  std::optional<MutexLock> serial;
  if (!signature_.thread_safe) serial.emplace(call_mutex_);
  if (input.cancelled) return Stopped();

  const Stopwatch watch;
  const auto values = Catching(kFunctionError, [&] { return Compute(input); });
  seconds = watch.seconds();
  if (input.cancelled && values.status().code() == kStopped) return Stopped();
  if (input.pay && absl::IsResourceExhausted(values.status())) return values.status();
  if (IsFatal(values.status())) return values.status();
  if (!values.ok()) return FunctionError(values.status().message());
  Measure(input.size, seconds);

  if (values->size() != input.size) {
    return FunctionError("it returned ", values->size(), " values for ", input.size, " rows");
  }
  ColumnBuilder builder(signature_.returns);
  for (const Value& value : *values) {
    const absl::StatusOr<Value> stored = Conform(value, signature_.returns);
    if (!stored.ok()) return FunctionError("its result is wrong: ", stored.status().message());
    builder.Append(*stored);
  }
  return std::move(builder).Finish();
}

}  // namespace viva
