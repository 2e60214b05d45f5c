#pragma once

#include <filesystem>
#include <string>

namespace viva {

// The type of the network file system that the path lies on, such as "NFS", or "" if it is local.
// The file need not exist.
std::string NetworkFileSystemOf(const std::filesystem::path& file);

// Whether the file exists, and this process may not write it or make its log beside it.
bool IsOnReadOnlyStorage(const std::filesystem::path& file);

}  // namespace viva
