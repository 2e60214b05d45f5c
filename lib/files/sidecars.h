#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "files/files.h"

namespace viva {

// Finds the subtitle files of videos, beside them and in a folder such as Subs. It lists each
// folder once at most.
class SidecarFinder {
 public:
  explicit SidecarFinder(Files& files) : files_(files) {}

  // If `source` is a remote folder, its listing serves for all that lies in it.
  void Reuse(const std::string& source, const Listing& listing);

  // The files named like the video, as talk.srt and Subs/talk_en.srt are for talk.mp4, best first.
  // HTTP cannot list a folder, so there the names are guesses. Fails if the folder cannot be
  // listed.
  absl::StatusOr<std::vector<std::string>> For(const std::filesystem::path& video);

 private:
  // Paths by their folded stems; see FoldName.
  using ByStem = std::multimap<std::string, std::filesystem::path>;

  struct Folder {
    void Add(const std::filesystem::path& file);
    // `file` lies at any depth in one of this folder's folders of subtitles.
    void AddApart(const std::filesystem::path& file);
    // Whether a subtitle file with this folded stem is named after another video, or more closely.
    bool IsAnothers(const std::filesystem::path& video, const std::string& stem,
                    const std::filesystem::path& file) const;

    absl::Status status;
    ByStem others;  // The files that are no subtitles.
    int videos = 0;
    ByStem beside;
    // Subs/talk/2_English.srt is here under "talk.2_english" as well as under its stem.
    ByStem apart;
    std::optional<absl::Status> apart_status;  // None until those folders have been listed.
  };

  Folder& Listed(const std::filesystem::path& path);
  absl::Status ListApart(const std::filesystem::path& path, Folder& folder);

  Files& files_;
  std::map<std::filesystem::path, Folder> folders_;
};

}  // namespace viva
