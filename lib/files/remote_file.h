#pragma once

#include <memory>
#include <string>

#include "files/byte_source.h"
#include "files/network.h"

namespace viva {

FileStamp StampOf(const RemoteObject& object);

// One version of a remote object, for one statement: its blocks come from the cache, or else from
// the network, and none is asked for twice at once. If `object` is an error, then the cache alone
// answers for the version that had this `stamp`, and what it lacks fails so. It must not outlive
// `network`.
std::shared_ptr<const ByteSource> OpenRemoteFile(Network& network, const std::string& name,
                                                 FileStamp stamp,
                                                 absl::StatusOr<RemoteObject> object);

// What the BlockCache knows that version of the object by.
std::string CacheKeyOf(const std::string& name, FileStamp stamp);

}  // namespace viva
