#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace viva {

// Hidden files, subtitles and databases belong beside videos, and so are no cause for a warning.
bool IsIgnoredFile(const std::filesystem::path& path);

// The files that a path, a folder or a glob stands for, as sorted absolute paths. A path that
// exists is no glob. `**` matches any depth of folders. Folders and wildcards pass over
// those, and over the files and folders of `database`. Fails, with the cause alone, if that leaves
// nothing.
absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& source,
                                                   const std::filesystem::path& database = {});

}  // namespace viva
