#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace viva {

struct RemoteObject {
  std::int64_t size = 0;
  // Changes whenever the content does, as an ETag. If it is empty, only the size tells a change.
  std::string version;
  // If false, a read takes as long as one from the start, so all of the object is fetched at once.
  bool serves_ranges = true;
};

// Serves the bytes behind URLs; see docs/remote.md. Many threads call it at once, and never the one
// that called the library. A call should end soon after its `stop`.
//
// absl::UnavailableError is tried again, with backoff. absl::NotFoundError says that there is no
// such object. An error gives the cause alone, and is shown to users.
class RemoteFiles {
 public:
  using Sink = std::function<void(std::string_view bytes)>;

  virtual ~RemoteFiles() = default;

  // The URLs of the files that an object's name, a folder or a glob stands for.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& pattern,
                                                        const std::stop_token& stop) = 0;
  virtual absl::StatusOr<RemoteObject> Describe(const std::string& url,
                                                const std::stop_token& stop) = 0;
  // Gives `size` bytes from `offset` on to `sink`, in order, in pieces of any size. It must give
  // none of another version than `object`, and fails instead.
  virtual absl::Status Read(const std::string& url, const RemoteObject& object, std::int64_t offset,
                            std::int64_t size, const Sink& sink, const std::stop_token& stop) = 0;
};

struct RemoteOptions {
  // For every URL but http:// and https://, which the library reads itself. It also lists those
  // that have a `*` in their path.
  std::shared_ptr<RemoteFiles> files;
  // Where fetched blocks are kept, for all databases and processes that name this folder. The
  // default is viva/video in $XDG_CACHE_HOME or ~/.cache.
  std::filesystem::path cache;
  std::int64_t cache_bytes = std::int64_t{10} << 30;
  // How long a server may stay silent before the request is tried again.
  double timeout_seconds = 15;
};

}  // namespace viva
