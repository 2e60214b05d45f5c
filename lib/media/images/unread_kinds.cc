#include "media/images/unread_kinds.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "media/images/tiff_file.h"

namespace viva {
namespace {

using std::string_view_literals::operator""sv;

struct UnreadKind {
  std::string_view name;
  std::string_view signature;
  std::size_t offset = 0;
};

constexpr auto kUnreadKinds = std::to_array<UnreadKind>({
    {"a PDF document", "%PDF-"},
    {"a PostScript document", "%!PS"},
    {"a PostScript document (EPS)", "\xc5\xd0\xd3\xc6"},
    {"a DjVu document", "AT&TFORM"},
    {"a Photoshop document (PSD)", "8BPS\0"sv},
    {"a GIMP document (XCF)", "gimp xcf "},
    {"an OpenEXR image", "v/1\x01"},
    {"a Radiance HDR image", "#?RADIANCE"},
    {"a JPEG XR image", "II\xbc\x01"},
    {"a FITS image", "SIMPLE  ="},
    {"a HEIF image with a minimised header", "ftypmif3", 4},
    {"a FLIR radiometric recording (SEQ or CSQ)", "FFF\0"sv},
    {"a camera RAW file (Canon CRW)", "HEAPCCDR", 6},
    {"a camera RAW file (Canon CR2)", "II*\0\x10\0\0\0CR\x02"sv},
    {"a camera RAW file (Canon CR3)", "ftypcrx ", 4},
    {"a camera RAW file (Fujifilm RAF)", "FUJIFILMCCD-RAW"},
    {"a camera RAW file (Minolta MRW)", "\0MRM"sv},
    {"a camera RAW file (Olympus ORF)", "IIRO"},
    {"a camera RAW file (Olympus ORF)", "IIRS"},
    {"a camera RAW file (Olympus ORF)", "MMOR"},
    {"a camera RAW file (Panasonic RW2)", "IIU\0"sv},
    {"a camera RAW file (Sigma X3F)", "FOVb"},
});

absl::Status Unread(std::string_view kind) {
  return MediaError("it is ", kind, ", which VIVA does not read; export it as JPEG, PNG or TIFF");
}

bool IsSvg(std::string_view head) {
  absl::ConsumePrefix(&head, "\xef\xbb\xbf");
  return absl::StripLeadingAsciiWhitespace(head).starts_with('<') &&
         absl::StrContains(head, "<svg") && !absl::StrContains(head, "<html");
}

// What the tags of a file's first directory, and of those below it, say about sensor data. libtiff
// cannot tell, since it refuses a directory with no image of its own, such as Sony's first.
struct RawTags {
  absl::Status Read(const ByteSource& source, std::int64_t directory, bool is_first) {
    constexpr std::int64_t kEntryBytes = 12;
    constexpr std::int64_t kMostEntries = 256;
    constexpr std::int64_t kMostChildren = 8;
    constexpr std::uint64_t kLinearRaw = 34892;
    ASSIGN_OR_RETURN(const std::string bytes,
                     ReadRange(source, {directory, directory + 2 + kMostEntries * kEntryBytes}));
    ByteReader in(bytes);
    for (std::uint64_t left = Get(in, 2); left > 0 && in.ok(); --left) {
      ByteReader entry(in.Bytes(kEntryBytes));
      const std::uint64_t tag = Get(entry, 2);
      const bool is_short = Get(entry, 2) == TIFF_SHORT;
      const std::int64_t count = Get(entry, 4);
      const std::int64_t value = Get(entry, is_short ? 2 : 4);
      // Editors copy a DNG's tags into the TIFF that they make of it, so only this one is proof.
      has_sensor_data |=
          tag == TIFFTAG_PHOTOMETRIC && (value == PHOTOMETRIC_CFA || value == kLinearRaw);
      is_dng |= tag == TIFFTAG_DNGVERSION;
      if (tag != TIFFTAG_SUBIFD || !std::exchange(is_first, false)) continue;
      if (count == 1) {
        RETURN_IF_ERROR(Read(source, value, false));
        continue;
      }
      ASSIGN_OR_RETURN(const std::string children,
                       ReadRange(source, {value, value + 4 * std::min(count, kMostChildren)}));
      for (ByteReader list(children); list.ok() && !list.at_end();)
        RETURN_IF_ERROR(Read(source, Get(list, 4), false));
    }
    return absl::OkStatus();
  }

  std::uint64_t Get(ByteReader& in, std::size_t bytes) const {
    return GetUnsigned(in, bytes, is_big_endian);
  }

  bool is_big_endian = false;
  bool has_sensor_data = false;
  bool is_dng = false;
};

}  // namespace

absl::Status RefuseUnreadKind(std::string_view head) {
  for (const auto& [name, signature, offset] : kUnreadKinds) {
    if (head.substr(std::min(offset, head.size())).starts_with(signature)) return Unread(name);
  }
  // A scanner of slides writes files that are both DICOM and TIFF.
  constexpr std::size_t kDicomPreamble = 128;
  if (head.substr(std::min(kDicomPreamble, head.size())).starts_with("DICM") &&
      !kTiffFormat.matches(head)) {
    return Unread("a DICOM file");
  }
  return IsSvg(head) ? Unread("an SVG drawing") : absl::OkStatus();
}

absl::StatusOr<bool> RefuseCameraRaw(const std::shared_ptr<const ByteSource>& source) {
  ASSIGN_OR_RETURN(const std::string header, ReadRange(*source, {0, 12}));
  ByteReader in(header);
  RawTags tags{.is_big_endian = in.Bytes(2) == "MM"};
  if (tags.Get(in, 2) != TIFF_VERSION_CLASSIC) return false;
  RETURN_IF_ERROR(tags.Read(*source, tags.Get(in, 4), true));
  if (in.Rest() == "IIII") return Unread("a camera RAW file (Phase One IIQ)");
  if (!tags.has_sensor_data) return false;
  if (!tags.is_dng) return Unread("a camera RAW file in TIFF's form (NEF, ARW, PEF or the like)");
  // FFmpeg develops some kinds of DNG, and tells which only when it decodes one.
  ASSIGN_OR_RETURN(const bool is_developed, FfmpegDecodesTiff(source));
  if (is_developed) return true;
  return Unread("a camera RAW file (DNG) of a newer or rarer kind");
}

}  // namespace viva
