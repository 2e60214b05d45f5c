#include "files/file_kinds.h"

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace viva {
namespace {

constexpr auto kExtensionsOfKinds = std::to_array<std::pair<FileKind, std::string_view>>({
    {FileKind::kVideo,
     ".264 .265 .360 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .h264 .h265 .hevc .insv .ivf "
     ".m2t .m2ts .m2v .m4v .mjpeg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .osv .rm "
     ".rmvb .tod .ts .vob .webm .wmv .wtv .y4m"},
    {FileKind::kSound, ".aac .ac3 .aif .aiff .amr .flac .m4a .m4b .mka .mp3 .ogg .opus .wav .wma"},
    {FileKind::kImage, ".avif .bmp .gif .heic .heif .hif .insp .jpeg .jpg .png .tif .tiff .webp"},
    {FileKind::kSubtitles, ".ass .srt .ssa .vtt"},
    {FileKind::kProxy, ".lrf .lrv .xrf"},
    {FileKind::kThumbnail, ".scr .thm"},
    {FileKind::kIndex,
     ".aae .bdm .bdmv .bim .bnp .bup .clpi .cpi .ctg .ifo .ind .inp .modd .moff .moi .mpl .mpls "
     ".nfo .pgi .tdt .tid .vpl .xml .xmp"},
    {FileKind::kPartial,
     ".!qb .!sync .!ut .aria2 .crdownload .download .filepart .opdownload .part .partial .temp "
     ".tmp .uploading .ytdl"},
    {FileKind::kDatabase, ".viva .viva-files .viva-shm .viva-wal"},
});

}  // namespace

FileKind KindOfFile(const std::filesystem::path& path) {
  static const auto kKindOfExtension = [] {
    absl::flat_hash_map<std::string_view, FileKind> kinds;
    for (const auto& [kind, extensions] : kExtensionsOfKinds) {
      for (const std::string_view extension : absl::StrSplit(extensions, ' '))
        kinds[extension] = kind;
    }
    return kinds;
  }();
  const auto found = kKindOfExtension.find(absl::AsciiStrToLower(path.extension().string()));
  return found == kKindOfExtension.end() ? FileKind::kOther : found->second;
}

}  // namespace viva
