#pragma once

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <optional>

namespace viva {

// None if the environment variable is unset or empty.
inline std::optional<std::filesystem::path> PathFrom(const char* variable) {
  const char* value = std::getenv(variable);
  return value && *value ? std::optional<std::filesystem::path>(value) : std::nullopt;
}

// Services often run without HOME, and must not then write into their working folder.
inline std::filesystem::path HomeFolder() {
  if (auto home = PathFrom("HOME")) return *home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> text{};
  getpwuid_r(getuid(), &entry, text.data(), text.size(), &found);
  return found ? found->pw_dir : "/";
}

// For what all of a user's databases share, and can fetch again.
inline std::filesystem::path CacheFolder() {
  return PathFrom("XDG_CACHE_HOME").value_or(HomeFolder() / ".cache") / "viva";
}

}  // namespace viva
