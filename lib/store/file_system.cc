#include "store/file_system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace viva {
namespace {

constexpr std::uint32_t kFuseMagic = 0x65735546;
constexpr auto kNetworkMagics =
    std::to_array<std::pair<std::uint32_t, const char*>>({{0x6969, "NFS"},
                                                          {0x517B, "SMB"},
                                                          {0xFF534D42, "SMB"},
                                                          {0xFE534D42, "SMB"},
                                                          {0x5346414F, "AFS"},
                                                          {0x6B414653, "AFS"},
                                                          {0x73757245, "Coda"},
                                                          {0x00C36400, "CephFS"},
                                                          {0x0BD00BD0, "Lustre"},
                                                          {0x47504653, "GPFS"},
                                                          {0x19830326, "BeeGFS"},
                                                          {0x01161970, "GFS2"},
                                                          {0x7461636F, "OCFS2"}});
// FUSE serves local disks too, so only the name of the mount's type or source tells.
constexpr auto kNetworkDrivers = std::to_array<std::string_view>(
    {"sshfs", "s3fs", "mountpoint-s3", "goofys", "gcsfuse", "blobfuse", "rclone", "glusterfs",
     "ceph", "juicefs", "seaweedfs", "davfs", "gvfsd", "curlftpfs", "drive", "nfs", "smb"});

std::string FuseDriverOf(const std::filesystem::path& folder) {
  struct stat info{};
  if (stat(folder.c_str(), &info) != 0) return "";
  const std::string device = absl::StrCat(major(info.st_dev), ":", minor(info.st_dev));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string_view> fields = absl::StrSplit(line, ' ');
    // A line ends with the type, the source and the options.
    if (fields.size() < 6 || fields[2] != device) continue;
    const std::string_view type = fields.end()[-3];
    if (type == "fuseblk") return "";
    for (const std::string_view driver : kNetworkDrivers) {
      if (absl::StrContainsIgnoreCase(type == "fuse" ? fields.end()[-2] : type, driver))
        return std::string(driver);
    }
  }
  return "";
}

// SQLite follows a link, and keeps the log beside its target.
std::filesystem::path FolderOf(const std::filesystem::path& file) {
  std::error_code error;
  return weakly_canonical(absolute(file, error), error).parent_path();
}

}  // namespace

std::string NetworkFileSystemOf(const std::filesystem::path& file) {
  struct statfs info{};
  if (statfs(FolderOf(file).c_str(), &info) != 0) return "";
  const auto type = static_cast<std::uint32_t>(info.f_type);
  for (const auto& [magic, name] : kNetworkMagics) {
    if (type == magic) return name;
  }
  return type == kFuseMagic ? FuseDriverOf(FolderOf(file)) : "";
}

bool IsOnReadOnlyStorage(const std::filesystem::path& file) {
  const auto may_write = [](const std::filesystem::path& path) {
    return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0;
  };
  std::error_code error;
  return is_regular_file(file, error) && !(may_write(file) && may_write(FolderOf(file)));
}

}  // namespace viva
