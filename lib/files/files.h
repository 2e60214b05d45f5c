#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "files/byte_source.h"
#include "files/listing.h"
#include "files/network.h"

namespace viva {

// Files by path or by URL, as one statement sees them: it asks once what a remote object is like.
// An error gives the cause alone. Thread-safe.
class Files : public std::enable_shared_from_this<Files> {
 public:
  // The object must be owned by a shared_ptr.
  explicit Files(std::shared_ptr<FileManager> manager, Network::Poll poll = {})
      : network_(std::move(manager), std::move(poll)) {}

  Network& network() { return network_; }
  FileManager& manager() const { return *network_.manager(); }

  // As ListFiles, for URLs too. It gives addresses; see FileManager::Admit.
  absl::StatusOr<Listing> List(const std::string& source);
  // The addresses of the remote files that match the pattern, with none ignored.
  absl::StatusOr<std::vector<std::string>> ListAllOf(const std::string& pattern);

  // Starts asking about a remote object, which spares the next four the wait.
  void Expect(const std::string& source);
  // Fails as Network::Try does.
  absl::StatusOr<RemoteObject> Describe(const std::string& url);
  // None if it cannot be reached.
  std::optional<FileStamp> StampOf(const std::string& source);
  // Whether it is known not to be there, which one behind a dead server is not.
  bool IsGone(const std::string& source);
  // If a remote object cannot be reached, the blocks kept of it as it was `last_seen` still are.
  absl::StatusOr<std::shared_ptr<const ByteSource>> Open(const std::string& source,
                                                         std::optional<FileStamp> last_seen = {});
  // Deletes the blocks kept of it.
  void Forget(const std::string& source, FileStamp stamp) const;

 private:
  struct Known {
    std::optional<absl::StatusOr<RemoteObject>> object;
    std::weak_ptr<const ByteSource> open;
  };

  absl::node_hash_map<std::string, Known> known_ ABSL_GUARDED_BY(network_.mutex());
  Network network_;  // Last, so that its work ends first.
};

}  // namespace viva
