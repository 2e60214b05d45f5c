#include "files/file_manager.h"

#include <utility>

#include "core/cache_folder.h"
#include "files/url.h"

namespace viva {
namespace {

std::filesystem::path FolderFor(const RemoteOptions& options) {
  std::error_code error;
  return std::filesystem::absolute(options.cache.empty() ? CacheFolder() / "video" : options.cache,
                                   error);
}

}  // namespace

FileManager::FileManager(RemoteOptions options)
    : options_(std::move(options)), cache_(FolderFor(options_), options_.cache_bytes) {}

std::string FileManager::Admit(const std::string& source) {
  if (!IsUrl(source)) return source;
  std::string name = Clean(source).name;
  const std::scoped_lock lock(mutex_);
  if (name != source) urls_[name] = source;
  return name;
}

std::string FileManager::WithCredentials(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto url = urls_.find(name);
  return url == urls_.end() ? name : url->second;
}

void FileManager::Attach(const std::string& fingerprint,
                         std::shared_ptr<const FrameSource> frames) {
  const std::scoped_lock lock(mutex_);
  attached_[fingerprint].swap(frames);
}

std::shared_ptr<const FrameSource> FileManager::Attached(const std::string& fingerprint) const {
  const std::scoped_lock lock(mutex_);
  const auto found = attached_.find(fingerprint);
  return found == attached_.end() ? nullptr : found->second;
}

}  // namespace viva
