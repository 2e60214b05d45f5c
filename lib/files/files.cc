#include "files/files.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "core/status.h"
#include "files/remote_file.h"
#include "files/sources.h"
#include "files/url.h"

namespace viva {

absl::StatusOr<std::vector<std::string>> Files::ListAllOf(const std::string& pattern) {
  using Urls = absl::StatusOr<std::vector<std::string>>;
  const auto listed = std::make_shared<std::optional<Urls>>();
  const auto list = [this, pattern, listed] {
    Urls urls;
    const absl::Status status =
        network_.Try(pattern, [&](RemoteFiles& remote, const std::string& url) {
          return (urls = remote.List(url, network_.stop_token())).status();
        });
    const MutexLock lock(network_.mutex());
    *listed = status.ok() ? urls : AsMediaError(status);
    network_.Notify();
  };
  network_.Start(list, true);
  RETURN_IF_ERROR(network_.Await([&] { return listed->has_value(); }));
  ASSIGN_OR_RETURN(std::vector<std::string> names, std::move(*listed).value_or(Urls()));
  for (std::string& name : names) name = manager().Admit(name);
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<Listing> Files::List(const std::string& source) {
  if (!IsUrl(source) || viva::StampOf(source)) return ListFiles(source, manager().database());
  if (absl::StrContains(source, '\0')) return MediaError("it is not a URL");
  const std::string pattern = manager().Admit(source);
  ASSIGN_OR_RETURN(const std::vector<std::string> addresses, ListAllOf(pattern));
  return SortOutRemoteFiles(pattern, addresses);
}

void Files::Expect(const std::string& source) {
  if (!IsUrl(source)) return;
  if (const MutexLock lock(network_.mutex()); !known_.try_emplace(source).second) return;
  const auto describe = [this, source] {
    absl::StatusOr<RemoteObject> object;
    absl::Status status = network_.Try(source, [&](RemoteFiles& remote, const std::string& url) {
      object = remote.Describe(NameOfAddress(url), network_.stop_token());
      return object.ok() && object->size < 0 ? MediaError("its size is unknown") : object.status();
    });
    // What the URL gives without its query may be any other file.
    if (status.code() != kStopped && manager().LacksQuery(source))
      status =
          MediaError(status.message(), status.ok() ? "" : ". ",
                     "Its URL has a query, which is not stored; ingest it again to give that anew");
    const MutexLock lock(network_.mutex());
    known_.at(source).object = status.ok() ? object : status;
    network_.Notify();
  };
  network_.Start(describe, true);
}

absl::StatusOr<RemoteObject> Files::Describe(const std::string& url) {
  Expect(url);
  const auto is_known = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(network_.mutex()) {
    return known_.at(url).object.has_value();
  };
  RETURN_IF_ERROR(network_.Await(is_known));
  const MutexLock lock(network_.mutex());
  return *known_.at(url).object;
}

std::optional<FileStamp> Files::StampOf(const std::string& source) {
  if (!IsUrl(source)) return viva::StampOf(source);
  const absl::StatusOr<RemoteObject> object = Describe(source);
  return object.ok() ? std::optional(viva::StampOf(*object)) : std::nullopt;
}

void Files::Forget(const std::string& source, FileStamp stamp) const {
  if (IsUrl(source)) manager().cache().Remove(CacheKeyOf(source, stamp));
}

bool Files::IsGone(const std::string& source) {
  return IsUrl(source) ? absl::IsNotFound(Describe(source).status()) : !viva::StampOf(source);
}

absl::StatusOr<std::shared_ptr<const ByteSource>> Files::Open(const std::string& source,
                                                              std::optional<FileStamp> last_seen) {
  if (!IsUrl(source)) return OpenFile(source);
  absl::StatusOr<RemoteObject> object = Describe(source);
  if (!object.ok()) object = AsMediaError(object.status());
  if (object.ok()) last_seen = viva::StampOf(*object);
  if (!last_seen || object.status().code() == kStopped) return object.status();

  // All readers share one, which knows what is on its way.
  MutexLock lock(network_.mutex());
  std::weak_ptr<const ByteSource>& open = known_.at(source).open;
  std::shared_ptr<const ByteSource> file = open.lock();
  if (!file || file->stamp() != *last_seen)
    open = file = OpenRemoteFile(network_, source, *last_seen, std::move(object));
  lock.unlock();
  // A reader keeps the network alive. The network's own threads hold the file alone.
  const auto both =
      std::make_shared<std::pair<std::shared_ptr<Files>, decltype(file)>>(shared_from_this(), file);
  return std::shared_ptr<const ByteSource>(both, file.get());
}

}  // namespace viva
