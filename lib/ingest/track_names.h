#pragma once

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "store/catalog.h"

namespace viva {

// Names the cameras of files within one table: a.mp4, a.mp4#2, a.mp4#3. A file or a numbered URL
// may have such a name itself. Whichever comes second then gets its camera's number once more.
class TrackNames {
 public:
  // `table` is null if it is new.
  explicit TrackNames(const Table* table);

  // Takes a video that has its file's name, and gives it its own, which it returns. A camera that
  // the table has keeps its name.
  std::string Give(Video& video);

 private:
  absl::flat_hash_map<std::pair<std::string, int>, std::string> names_;  // By address and track.
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace viva
