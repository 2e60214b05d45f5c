#pragma once

#include <cstdlib>
#include <filesystem>
#include <optional>

namespace viva {

// None if the environment variable is unset or empty.
inline std::optional<std::filesystem::path> PathFrom(const char* variable) {
  const char* value = std::getenv(variable);
  return value && *value ? std::optional<std::filesystem::path>(value) : std::nullopt;
}

// For what all of a user's databases share, and can fetch again.
inline std::filesystem::path CacheFolder() {
  return PathFrom("XDG_CACHE_HOME").value_or(PathFrom("HOME").value_or(".") / ".cache") / "viva";
}

}  // namespace viva
