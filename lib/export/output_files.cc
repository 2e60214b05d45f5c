#include "export/output_files.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "core/status.h"
#include "media/images/png.h"
#include "media/jpeg.h"

namespace viva {
namespace {

std::string LowerSuffixOf(const std::filesystem::path& path) {
  return absl::AsciiStrToLower(path.extension().string());
}

}  // namespace

std::filesystem::path DraftFor(const std::filesystem::path& path) {
  static std::atomic<int> drafts = 0;
  return path.parent_path() / absl::StrCat(".viva-", getpid(), "-", drafts++, ".part");
}

absl::Status CheckPictureSuffix(const std::filesystem::path& path) {
  const std::string suffix = LowerSuffixOf(path);
  if (suffix == ".png" || suffix == ".jpg" || suffix == ".jpeg") return absl::OkStatus();
  return QueryError("a picture's name must end in .png, .jpg or .jpeg, unlike ", path.string());
}

absl::Status WritePictureFile(const Image& image, const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string content,
                   LowerSuffixOf(path) == ".png"
                       ? EncodePng(image)
                       : EncodeJpeg(image, std::max(image.width, image.height)));
  const std::filesystem::path draft = DraftFor(path);
  const absl::Cleanup tidy = [&] { unlink(draft.c_str()); };
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  std::error_code error(file ? 0 : errno, std::generic_category());
  if (file) std::filesystem::rename(draft, path, error);
  if (file && !error) return absl::OkStatus();
  return StorageError("cannot write ", path.string(), ": ", error.message());
}

}  // namespace viva
