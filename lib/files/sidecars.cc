#include "files/sidecars.h"

#include <algorithm>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "files/file_kinds.h"
#include "files/sidecar_names.h"
#include "files/url.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

bool IsSubtitleFolder(const fs::path& folder) {
  const std::string name = absl::AsciiStrToLower(folder.filename().string());
  return name == "subs" || name == "subtitles" || name == "sub" || name == "subtitle";
}

// The folder whose Subs holds the file, directly or one folder down.
std::optional<fs::path> FolderServedBy(const fs::path& file) {
  for (const fs::path& folder : {file.parent_path(), file.parent_path().parent_path()}) {
    if (IsSubtitleFolder(folder)) return folder.parent_path();
  }
  return std::nullopt;
}

std::string PatternIn(const fs::path& folder, std::string_view names) {
  return absl::StrCat(absl::StrReplaceAll(folder.native(), {{"[", "[[]"}}), "/", names);
}

absl::StatusOr<std::vector<std::string>> EntriesOf(const fs::path& folder) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error))
    paths.push_back(it->path());
  if (error) return MediaError(error.message());
  return paths;
}

// Whether `other` may have subtitles of its own. A poster may not, nor a film's second soundtrack.
bool IsRival(const fs::path& other, const fs::path& video) {
  const FileKind kind = KindOfFile(other);
  return other != video && (kind == FileKind::kVideo || other.extension() == video.extension() ||
                            (kind == FileKind::kSound && KindOfFile(video) == kind));
}

}  // namespace

void SidecarFinder::Folder::Add(const fs::path& file) {
  const FileKind kind = KindOfFile(file);
  (kind == FileKind::kSubtitles ? beside : others).emplace(FoldName(file.stem().native()), file);
  if (kind == FileKind::kVideo && !file.filename().native().starts_with('.')) ++videos;
}

void SidecarFinder::Folder::AddApart(const fs::path& file) {
  if (KindOfFile(file) != FileKind::kSubtitles || file.filename().native().starts_with('.')) return;
  const std::string stem = FoldName(file.stem().native());
  const std::string inner = FoldName(file.parent_path().filename().native());
  // Subs/English/talk.srt is read as talk.english.srt, and Subs/talk/English.srt too.
  if (IsSubtitleFolder(file.parent_path())) {
    apart.emplace(stem, file);
    return;
  }
  apart.emplace(absl::StrCat(inner, ".", stem), file);
  if (NamesLanguage(inner) && !NamesLanguage(stem))
    apart.emplace(absl::StrCat(stem, ".", inner), file);
}

bool SidecarFinder::Folder::IsAnothers(const fs::path& video, const std::string& stem,
                                       const fs::path& file) const {
  const auto is_spelled_as = [&](const fs::path& other) {
    return file.filename().native().starts_with(other.stem().native());
  };
  const std::size_t own = FoldName(video.stem().native()).size();
  for (std::size_t length = own; length <= stem.size(); ++length) {
    if (length < stem.size() && !SeparatesTags(stem[length])) continue;
    for (auto [entry, end] = others.equal_range(stem.substr(0, length)); entry != end; ++entry) {
      const fs::path& other = entry->second;
      if (!IsRival(other, video)) continue;
      // Videos of one stem share talk.srt, but not talk.mkv.srt, nor what has another's spelling.
      const bool has_its_extension =
          other.extension() != video.extension() &&
          absl::StrCat(stem, ".").starts_with(FoldName(other.filename().native()) + ".");
      if (length > own || has_its_extension || (is_spelled_as(other) && !is_spelled_as(video)))
        return true;
    }
  }
  return false;
}

void SidecarFinder::Reuse(const std::string& source, const Listing& listing) {
  const std::string root = absl::StrCat(absl::StripSuffix(source, "/"), "/");
  if (!IsUrl(source) || listing.files.empty() || !listing.files[0].starts_with(root)) return;
  std::map<fs::path, Folder> found;
  for (const auto* files : {&listing.files, &listing.subtitles}) {
    for (const fs::path file : *files) found[file.parent_path()].Add(file);
  }
  for (const fs::path file : listing.subtitles) {
    const std::optional<fs::path> served = FolderServedBy(file);
    if (served && found.contains(*served)) found[*served].AddApart(file);
  }
  for (auto& [path, folder] : found) folder.apart_status.emplace();
  folders_.merge(found);
}

absl::StatusOr<std::vector<std::string>> SidecarFinder::For(const fs::path& video) {
  if (IsHttp(video.native())) {
    fs::path name = NameOfAddress(video.native());
    // In /download?id=5, the path is not the video's own name.
    if ((name != video && !name.has_extension()) || OriginOf(name.native()) == name.native())
      return std::vector<std::string>();
    return std::vector<std::string>{name.replace_extension(".srt"), name.replace_extension(".vtt")};
  }
  Folder& folder = Listed(video.parent_path());
  RETURN_IF_ERROR(folder.status);
  const std::string own = FoldName(video.stem().native());
  std::vector<std::pair<decltype(RankOfTags("", false)), std::string>> found;
  const auto find_in = [&](const ByStem& files, bool is_apart) {
    for (auto entry = files.lower_bound(own); entry != files.end() && entry->first.starts_with(own);
         ++entry) {
      const auto& [stem, file] = *entry;
      const std::string_view tags = std::string_view(stem).substr(own.size());
      if (AreTags(tags) && !folder.IsAnothers(video, stem, file))
        found.emplace_back(RankOfTags(tags, is_apart), file);
    }
  };
  find_in(folder.beside, false);

  // A server is asked about Subs only for a video that has nothing beside it but forced subtitles.
  const bool has_full = std::ranges::any_of(
      found, [](const auto& candidate) { return !std::get<0>(candidate.first); });
  if (!folder.apart_status && !(has_full && IsUrl(video.native())))
    folder.apart_status = ListApart(video.parent_path(), folder);
  if (found.empty()) RETURN_IF_ERROR(folder.apart_status.value_or(absl::OkStatus()));
  find_in(folder.apart, true);
  // Subs/English.srt names no video, which is clear where there is just one.
  if (folder.videos == 1 && KindOfFile(video) == FileKind::kVideo) {
    for (const auto& [stem, file] : folder.apart) {
      if (IsSubtitleFolder(file.parent_path()) && !stem.starts_with(own) && NamesLanguage(stem))
        found.emplace_back(RankOfTags(stem, true), file);
    }
  }
  std::ranges::sort(found);
  std::vector<std::string> paths;
  paths.reserve(found.size());
  for (auto& [rank, path] : found) paths.push_back(std::move(path));
  return paths;
}

SidecarFinder::Folder& SidecarFinder::Listed(const fs::path& path) {
  const auto [entry, is_new] = folders_.try_emplace(path);
  Folder& folder = entry->second;
  if (!is_new) return folder;
  // A remote folder that matches a pattern is listed to any depth, so this asks for extensions.
  const absl::StatusOr<std::vector<std::string>> files =
      IsUrl(path.native()) ? files_.ListAllOf(PatternIn(path, "*.[3a-zA-Z]*")) : EntriesOf(path);
  folder.status = files.status();
  for (const fs::path file : files.value_or(std::vector<std::string>())) {
    if (file.parent_path() == path) folder.Add(file);
  }
  return folder;
}

absl::Status SidecarFinder::ListApart(const fs::path& path, Folder& folder) {
  if (IsUrl(path.native())) {
    ASSIGN_OR_RETURN(const std::vector<std::string> files,
                     files_.ListAllOf(PatternIn(path, "[Ss][Uu][Bb][SsTt]*")));
    for (const fs::path file : files) {
      if (FolderServedBy(file) == path) folder.AddApart(file);
    }
    return absl::OkStatus();
  }
  std::error_code error;
  for (const auto& [stem, subtitles] : folder.others) {
    if (!IsSubtitleFolder(subtitles) || !fs::is_directory(subtitles, error)) continue;
    ASSIGN_OR_RETURN(const std::vector<std::string> entries, EntriesOf(subtitles));
    for (const std::string& entry : entries) {
      const std::vector<std::string> itself = {entry};
      for (const std::string& file : EntriesOf(entry).value_or(itself)) folder.AddApart(file);
    }
  }
  return absl::OkStatus();
}

}  // namespace viva
