#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

// Which files of a memory card, a disk or a share are footage. Only their names are looked at.

namespace viva {

// What a folder or a glob holds, by absolute path or address.
struct Listing {
  std::vector<std::string> files;              // Sorted.
  std::map<std::string, std::string> skipped;  // Files and whole folders, each with the reason.
  std::vector<std::string> subtitles;          // Only a remote listing has these.
};

// Why a file or a folder is passed over wherever it lies, or "" if it is not.
std::string_view ReasonToSkip(const std::filesystem::path& path, bool is_folder);

// Whether the file is named as a camera's proxy or thumbnail.
bool IsPreview(const std::string& file);

// Moves to `skipped` the previews whose original is listed too, and a camera's own records.
void SkipCameraFiles(Listing& listing);

// Fails if the listing has no file. The cause is `problem`, with an example of what was skipped.
absl::Status CheckHasFiles(const Listing& listing, std::string_view problem);

}  // namespace viva
