#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "files/listing.h"

namespace viva {

// The files that a path, a folder or a glob stands for, as absolute paths. A path that exists is no
// glob. `**` matches any depth of folders. Folders and wildcards pass over what is no footage, and
// without a word over subtitles, databases and the folders of `database`. Fails, with the cause
// alone, if that leaves nothing.
absl::StatusOr<Listing> ListFiles(const std::string& source,
                                  const std::filesystem::path& database = {});

// The same for the sorted addresses that a remote `pattern` matches.
absl::StatusOr<Listing> SortOutRemoteFiles(const std::string& pattern,
                                           const std::vector<std::string>& addresses);

}  // namespace viva
