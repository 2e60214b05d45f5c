#pragma once

#include <filesystem>
#include <string>

namespace viva {

// The SHA-256 of a model's file, in hexadecimal. Throws if the file cannot be read.
//
// Weights take longer to hash than to load. So the hash of a large file is kept in the user's
// cache, under its inode, size and times, and any write to the file makes it be hashed again.
std::string HashModelFile(const std::filesystem::path& path);

}  // namespace viva
