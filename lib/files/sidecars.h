#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "files/files.h"

namespace viva {

bool HasSubtitleExtension(const std::filesystem::path& path);

// Finds the subtitle files that lie beside videos. It lists each folder once.
class SidecarFinder {
 public:
  explicit SidecarFinder(Files& files) : files_(files) {}

  // The files named like the video, as talk.srt and talk.en.srt are for talk.mp4, best first. HTTP
  // cannot list a folder, so there the names are guesses. Fails if the folder cannot be listed.
  absl::StatusOr<std::vector<std::string>> For(const std::filesystem::path& video);

 private:
  using Names = absl::StatusOr<std::vector<std::string>>;

  Names SubtitlesIn(const std::filesystem::path& folder);

  Files& files_;
  std::map<std::filesystem::path, Names> names_;  // By folder, and sorted.
};

}  // namespace viva
