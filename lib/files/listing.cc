#include "files/listing.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "files/file_kinds.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

// Each reason, with the names that it holds for. They are in lower case, between bars.
constexpr auto kReservedNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"it holds thumbnails",
     "|@eadir|.@__thumb|@__thumb|@transcode|.thumbnails|.wdmc|thumbs.db|ehthumbs.db|"},
    {"it is a recycle bin",
     "|$recycle.bin|recycler|#recycle|@recycle|.recycle|.trash|.trashes|network trash folder|"},
    {"it holds snapshots", "|#snapshot|@recently-snapshot|@sharesnap|~snapshot|.snapshot|"},
    {"it belongs to the operating system",
     "|system volume information|lost+found|lost.dir|@tmp|__macosx|desktop.ini|.ds_store|"},
});

// Whether `text` has this form, in which '#' stands for a digit and '?' for any character.
bool HasForm(std::string_view text, std::string_view form) {
  return std::ranges::equal(text, form, [](char c, char wanted) {
    return wanted == '?' || (wanted == '#' ? absl::ascii_isdigit(c) : c == wanted);
  });
}

// A file is passed over for one of the same recording that has a lower rank.
enum class Rank : std::uint8_t { kVideo, kProxy, kPhoto, kThumbnail };

// A file's part in a recording, which is named by the folder and the stem of its original.
struct Part {
  bool is_preview() const { return rank == Rank::kProxy || rank == Rank::kThumbnail; }

  Rank rank;
  fs::path folder;
  std::string stem;
};

std::optional<Rank> RankOfKind(FileKind kind) {
  switch (kind) {
    case FileKind::kVideo: return Rank::kVideo;
    case FileKind::kProxy: return Rank::kProxy;
    case FileKind::kImage: return Rank::kPhoto;
    case FileKind::kThumbnail: return Rank::kThumbnail;
    default: return std::nullopt;
  }
}

// GL010001.LRV is the proxy of GX010001.MP4, GH010001.MP4 or GS010001.360.
void FollowGoPro(Part& part) {
  if (HasForm(part.stem, "g???####") && absl::StrContains("ghls", part.stem[1])) part.stem[1] = 'x';
}

// LRV_20240509_100000_11_001.insv is the proxy of VID_20240509_100000_00_001.insv. The two digits
// stand for the lens and the stream.
void FollowInsta360(Part& part) {
  const std::string_view stem = absl::StripPrefix(part.stem, "pro_");
  if (!HasForm(stem, "???_########_######_##_###")) return;
  if (stem.starts_with("lrv") && part.rank == Rank::kVideo) part.rank = Rank::kProxy;
  part.stem = absl::StrCat(stem.substr(4, 16), stem.substr(23));
}

// Sony's SUB/C0001S03.MP4 and THMBNL/C0001T01.JPG go with CLIP/C0001.MP4.
void FollowSony(Part& part) {
  const bool is_proxy = part.folder.filename() == "sub";
  if ((!is_proxy && part.folder.filename() != "thmbnl") || part.stem.size() <= 3) return;
  const std::size_t length = part.stem.size() - 3;
  if (!HasForm(part.stem.substr(length), is_proxy ? "s##" : "t##")) return;
  part = {is_proxy ? Rank::kProxy : Rank::kThumbnail, part.folder.parent_path() / "clip",
          part.stem.substr(0, length)};
}

// Cinema cameras and editors keep Proxy/A001.mov or Proxies/A001_Proxy.mov for A001.mov.
void FollowProxyFolder(Part& part) {
  const fs::path name = part.folder.filename();
  if (part.rank != Rank::kVideo || (name != "proxy" && name != "proxies")) return;
  part = {Rank::kProxy, part.folder.parent_path(),
          std::string(absl::StripSuffix(part.stem, "_proxy"))};
}

// DJI's MISC/THM/100/DJI_0001.THM goes with DCIM/100MEDIA/DJI_0001.MP4, and the inner folders'
// names differ by model.
void FollowDji(Part& part) {
  const std::string folder = part.folder.string() + "/";
  if (const std::size_t card = folder.rfind("/misc/thm/"); card != std::string::npos) {
    part.rank = Rank::kThumbnail;
    part.folder = folder.substr(0, card) + "/dcim";
  }
}

std::optional<Part> PartOf(const std::string& file) {
  const fs::path path = absl::AsciiStrToLower(file);
  const std::optional<Rank> rank = RankOfKind(KindOfFile(path));
  if (!rank) return std::nullopt;
  Part part{*rank, path.parent_path(), path.stem()};
  for (const auto follow : {FollowSony, FollowProxyFolder, FollowDji, FollowGoPro, FollowInsta360})
    follow(part);
  return part;
}

void SkipPreviews(Listing& listing) {
  std::vector<std::optional<Part>> parts;
  absl::flat_hash_map<std::string, std::pair<Rank, const std::string*>> best;  // By recording.
  for (const std::string& file : listing.files) {
    const std::optional<Part>& part = parts.emplace_back(PartOf(file));
    if (!part) continue;
    const auto offer = [&](const fs::path& folder) {
      auto& known =
          best.try_emplace((folder / part->stem).string(), part->rank, &file).first->second;
      if (part->rank < known.first) known = {part->rank, &file};
    };
    offer(part->folder);
    if (part->folder.parent_path().filename() == "dcim") offer(part->folder.parent_path());
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::optional<Part>& part = parts[i];
    if (!part || !part->is_preview()) continue;
    const auto& [rank, original] = best.at((part->folder / part->stem).string());
    if (rank < part->rank) {
      listing.skipped[listing.files[i]] =
          absl::StrCat(part->rank == Rank::kProxy ? "it is a proxy of " : "it is a thumbnail of ",
                       fs::path(*original).filename().string());
    }
  }
}

// Cameras keep logs and tables under many names, in folders whose own names are standard.
void SkipRecords(Listing& listing) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/avchd/", "/avf_info/", "/canonmsc/", "/m4root/", "/pana_grp/", "/private/database/",
       "/private/sony/", "/xdroot/", "/dcim/fileinfo_list."});
  absl::flat_hash_set<std::string> cards;
  for (const std::string& file : listing.files) {
    const std::string path = absl::AsciiStrToLower(file);
    if (const std::size_t end = path.rfind("/dcim/"); end != std::string::npos)
      cards.insert(path.substr(0, end));
  }
  for (const std::string& file : listing.files) {
    if (KindOfFile(file) != FileKind::kOther) continue;
    const std::string path = absl::AsciiStrToLower(file);
    const auto is_within = [&](std::string_view folder) { return absl::StrContains(path, folder); };
    const std::size_t misc = path.rfind("/misc/");
    if (std::ranges::any_of(kFolders, is_within) || path.ends_with("/get_started_with_gopro.url") ||
        (misc != std::string::npos && cards.contains(path.substr(0, misc))))
      listing.skipped[file] = "it is one of a camera's own records";
  }
}

}  // namespace

std::string_view ReasonToSkip(const fs::path& path, bool is_folder) {
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  const std::string between_bars = absl::StrCat("|", name, "|");
  for (const auto& [reason, names] : kReservedNames) {
    if (absl::StrContains(names, between_bars)) return reason;
  }
  if (name.starts_with("._")) return "it holds what macOS notes about another file";
  if (name.starts_with('.')) return "it is hidden";
  const FileKind kind = KindOfFile(name);
  // Safari downloads into a folder.
  if (is_folder ? name.ends_with(".download") : kind == FileKind::kPartial)
    return "it is a download or a copy that is not finished";
  return !is_folder && kind == FileKind::kIndex ? "it is an index or a description of footage" : "";
}

bool IsPreview(const std::string& file) {
  const std::optional<Part> part = PartOf(file);
  return part && part->is_preview();
}

absl::Status CheckHasFiles(const Listing& listing, std::string_view problem) {
  if (!listing.files.empty()) return absl::OkStatus();
  if (listing.skipped.empty()) return MediaError(problem);
  const auto& [path, reason] = *listing.skipped.begin();
  return MediaError(problem, " but what is passed over unless it is named, such as ", path, " (",
                    reason, ")");
}

void SkipCameraFiles(Listing& listing) {
  SkipPreviews(listing);
  SkipRecords(listing);
  std::erase_if(listing.files,
                [&](const std::string& file) { return listing.skipped.contains(file); });
}

}  // namespace viva
