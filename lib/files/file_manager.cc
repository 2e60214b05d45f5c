#include "files/file_manager.h"

#include <fstream>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/cache_folder.h"
#include "core/digest.h"
#include "files/url.h"

namespace viva {
namespace {

std::filesystem::path FolderFor(const RemoteOptions& options) {
  std::error_code error;
  return std::filesystem::absolute(options.cache.empty() ? CacheFolder() / "video" : options.cache,
                                   error);
}

constexpr std::string_view kQueryMark = "#query-";

// If the cache cannot keep it, it lasts as long as the process.
std::string LoadUserKey() {
  const std::filesystem::path file = CacheFolder() / "url-key";
  std::random_device random;
  std::string key = absl::StrCat(random(), "-", random(), "-", random(), "-", random());
  // A link is made at once, with its content, and only if no other process has come first.
  std::error_code error;
  const std::filesystem::path draft = CacheFolder() / absl::StrCat(".url-key-", random());
  create_directories(CacheFolder(), error);
  std::ofstream out(draft);
  permissions(draft, std::filesystem::perms::owner_read, error);
  if (out << key << std::flush) create_hard_link(draft, file, error);
  remove(draft, error);
  std::ifstream(file) >> key;
  return key;
}

}  // namespace

std::string NameOfAddress(std::string_view address) {
  return std::string(IsUrl(address) ? address.substr(0, address.rfind(kQueryMark)) : address);
}

FileManager::FileManager(RemoteOptions options, std::filesystem::path database)
    : options_(std::move(options)),
      cache_(FolderFor(options_), options_.cache_bytes),
      database_(std::move(database)) {}

std::string FileManager::Admit(const std::string& source) {
  const CleanUrl clean = Clean(source);
  if (clean.name == source || clean.name == NameOfAddress(source)) return source;
  std::string address = clean.name;
  if (!clean.query.empty()) {
    static const std::string kKey = LoadUserKey();
    absl::StrAppend(&address, kQueryMark,
                    Hasher().Add(kKey).Add(clean.query).FinishHex().substr(0, 16));
  }
  const MutexLock lock(mutex_);
  if (absl::StrContains(OriginOf(source), '@') && !absl::StrContains(OriginOf(source), '?'))
    logins_[OriginOf(clean.name)] = OriginOf(source);
  urls_[address] = source;
  return address;
}

std::string FileManager::WithCredentials(const std::string& address) const {
  const MutexLock lock(mutex_);
  if (const auto url = urls_.find(address); url != urls_.end()) return url->second;
  const auto login = IsUrl(address) ? logins_.find(OriginOf(address)) : logins_.end();
  if (login == logins_.end() || NameOfAddress(address) != address) return address;
  return login->second + address.substr(login->first.size());
}

bool FileManager::LacksQuery(const std::string& address) const {
  const std::string url = WithCredentials(address);
  return NameOfAddress(url) != url;
}

void FileManager::Redirect(const std::string& address, const std::string& other) {
  std::string url = WithCredentials(other);
  const MutexLock lock(mutex_);
  urls_[address] = std::move(url);
}

void FileManager::NoteVerified(const std::string& key) {
  const MutexLock lock(mutex_);
  verified_.insert(key);
}

bool FileManager::IsVerified(const std::string& key) const {
  const MutexLock lock(mutex_);
  return verified_.contains(key);
}

void FileManager::Attach(const std::string& fingerprint,
                         std::shared_ptr<const FrameSource> frames) {
  const MutexLock lock(mutex_);
  attached_[fingerprint].swap(frames);
}

std::shared_ptr<const FrameSource> FileManager::Attached(const std::string& fingerprint) const {
  const MutexLock lock(mutex_);
  const auto found = attached_.find(fingerprint);
  return found == attached_.end() ? nullptr : found->second;
}

}  // namespace viva
