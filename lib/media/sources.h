#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace viva {

// The files that a path, a folder or a glob stands for, as sorted absolute paths. A path that
// exists is no glob. `**` matches any depth of folders. Folders and wildcards pass over hidden
// files, subtitles and databases. Fails, with the cause alone, if that leaves nothing.
absl::StatusOr<std::vector<std::string>> ListFiles(const std::string& source);

}  // namespace viva
