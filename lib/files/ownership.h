#pragma once

#include <filesystem>
#include <string>

#include "absl/status/status.h"

// Which database may delete a recording. A catalog can name any path: it may be a copy, or have
// come from someone else. So the proof lies beside the file, in a mark in the folder `.viva` there.

namespace viva {

struct Owner {
  std::string database;  // The database's absolute path; empty if it is temporary.
  std::string identity;  // Tells the database's file from its copies; see Home::identity.
};

absl::Status MarkOwned(const std::filesystem::path& recording, const Owner& owner);
void RemoveMark(const std::filesystem::path& recording);

// Whether the mark names this very file, or leads to its path. The path is relative, so a folder
// that is copied with its database belongs to the copy. So does the folder that has its name.
bool IsOwned(const std::filesystem::path& recording, const Owner& owner);
// Whether it has no mark, or one that leads to no database.
bool IsOwnerless(const std::filesystem::path& recording);

}  // namespace viva
