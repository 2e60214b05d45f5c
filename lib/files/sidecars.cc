#include "files/sidecars.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <system_error>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/status.h"
#include "files/url.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

// Lower is better. `tags` is what stands between the video's name and the extension: ".en.forced".
auto RankOf(std::string_view tags) {
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(tags), absl::ByAnyChar(".-_"), absl::SkipEmpty());
  const auto has = [&](std::string_view word) { return std::ranges::count(words, word) != 0; };
  // Forced subtitles show only what is said in another language.
  return std::tuple(has("forced"), !tags.empty(), !(has("en") || has("eng") || has("english")));
}

// talk.part2.en.srt is not talk.mp4's if there is a talk.part2.mp4.
bool IsAnothersName(const fs::path& video, fs::path name) {
  for (std::error_code error; name != video.stem() && name.has_extension(); name = name.stem()) {
    if (fs::exists(video.parent_path() / (name.string() + video.extension().string()), error))
      return true;
  }
  return false;
}

}  // namespace

bool HasSubtitleExtension(const fs::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>({".srt", ".vtt", ".ass", ".ssa"});
  return std::ranges::count(kExtensions, absl::AsciiStrToLower(path.extension().string())) != 0;
}

absl::StatusOr<std::vector<std::string>> SidecarFinder::For(const fs::path& video) {
  if (IsHttp(video.native())) {
    fs::path name = NameOfAddress(video.native());
    // In /download?id=5, the path is not the video's own name.
    if ((name != video && !name.has_extension()) || OriginOf(name.native()) == name.native())
      return std::vector<std::string>();
    return std::vector<std::string>{name.replace_extension(".srt"), name.replace_extension(".vtt")};
  }
  const std::string stem = video.stem();
  const auto [listed, is_new] = names_.try_emplace(video.parent_path());
  if (is_new) listed->second = SubtitlesIn(video.parent_path());
  RETURN_IF_ERROR(listed->second.status());
  const std::vector<std::string>& names = *listed->second;
  std::vector<std::string> found;
  for (auto name = std::ranges::lower_bound(names, stem + ".");
       name != names.end() && name->starts_with(stem + "."); ++name) {
    if (!IsAnothersName(video, fs::path(*name).stem()))
      found.push_back(video.parent_path() / *name);
  }
  std::ranges::stable_sort(found, {}, [&](const std::string& path) {
    return RankOf(fs::path(path).stem().string().substr(stem.size()));
  });
  return found;
}

SidecarFinder::Names SidecarFinder::SubtitlesIn(const fs::path& folder) {
  std::vector<std::string> paths;
  if (IsUrl(folder.native())) {
    const std::string pattern =
        absl::StrReplaceAll(folder.native(), {{"[", "[[]"}}) + "/*.[sSvVaA][rRtTsS][tTsSaA]";
    ASSIGN_OR_RETURN(paths, files_.ListAllOf(pattern));
  } else {
    std::error_code error;
    for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error))
      paths.push_back(it->path());
    if (error) return MediaError(error.message());
  }
  std::vector<std::string> names;
  for (const fs::path path : paths) {
    if (HasSubtitleExtension(path)) names.push_back(path.filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace viva
