#pragma once

#include <exception>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "viva/error.h"

namespace viva {

absl::Status QueryError(const auto&... parts) { return {kQueryError, absl::StrCat(parts...)}; }
absl::Status MediaError(const auto&... parts) { return {kMediaError, absl::StrCat(parts...)}; }
absl::Status StorageError(const auto&... parts) { return {kStorageError, absl::StrCat(parts...)}; }
absl::Status FunctionError(const auto&... parts) {
  return {kFunctionError, absl::StrCat(parts...)};
}
inline absl::Status Stopped() { return {kStopped, "stopped; what was computed is kept"}; }

// Marks a function's error as no row's fault, as with a wrong key. It is not retried, and fails the
// statement even where failures give NULL.
inline absl::Status AsFatal(absl::Status error) {
  error.SetPayload("viva/fatal", {});
  return error;
}
inline bool IsFatal(const absl::Status& status) {
  return status.GetPayload("viva/fatal").has_value();
}

// Puts words in front of an error's message, and leaves a success as it is.
absl::Status Prefixed(const absl::Status& status, const auto&... parts) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(parts..., status.message()));
}
template <typename T>
absl::StatusOr<T> Prefixed(absl::StatusOr<T> result, const auto&... parts) {
  if (result.ok()) return result;
  return Prefixed(result.status(), parts...);
}

// Ends a statement from code that has no Status to return; see interrupt.h.
struct Interrupted : std::exception {
  explicit Interrupted(absl::Status reason) : status(std::move(reason)) {}
  const char* what() const noexcept override { return "stopped"; }

  absl::Status status;
};

// Runs code that may throw, such as a user's or a library's, and returns what it throws as `code`.
template <typename Body>
auto Catching(absl::StatusCode code, const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const Interrupted& interrupted) {
    return interrupted.status;
  } catch (const std::exception& error) {
    return absl::Status(code, error.what());
  } catch (...) {
    return absl::Status(code, "an exception that is no std::exception was thrown");
  }
}

}  // namespace viva

#define RETURN_IF_ERROR(...)                                                             \
  do {                                                                                   \
    if (absl::Status viva_status = (__VA_ARGS__); !viva_status.ok()) return viva_status; \
  } while (false)

#define VIVA_PASTE_EXPANDED(a, b) a##b
#define VIVA_PASTE(a, b) VIVA_PASTE_EXPANDED(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define VIVA_ASSIGN_OR_RETURN(holder, target, ...)     \
  auto holder = (__VA_ARGS__);                         \
  if (!holder.ok()) return std::move(holder).status(); \
  target = *std::move(holder)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, ...) \
  VIVA_ASSIGN_OR_RETURN(VIVA_PASTE(viva_result_, __LINE__), target, __VA_ARGS__)
