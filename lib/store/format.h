#pragma once

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "store/sqlite.h"

namespace viva {

// Raise it, and add a migration, for any change that an earlier release would misread.
inline constexpr int kFormatVersion = 2;

// Opens a VIVA database, or makes one of a missing or empty file. Any other file is left untouched.
absl::StatusOr<std::unique_ptr<Sqlite>> OpenDatabaseFile(const std::filesystem::path& path,
                                                         bool read_only);

}  // namespace viva
