#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/recent.h"
#include "exec/tally.h"
#include "exec/video_access.h"

namespace viva {

// Turns references to sound into samples. It decodes fixed pages of a video and cuts stretches from
// those, so a sample's value does not depend on which stretch it was asked for in. Thread-safe.
class Sounds {
 public:
  // `tally` may be null.
  Sounds(const Catalog& catalog, Archive archive, Tally* tally, std::size_t threads = 1);

  // Requires a stretch of a video of the catalog that has sound.
  absl::StatusOr<Audio> Read(AudioRef stretch);

 private:
  const Catalog& catalog_;
  const Archive archive_;
  Tally* tally_;
  Recent<std::pair<std::int64_t, std::int64_t>, std::vector<float>> pages_;  // By segment and page.
};

}  // namespace viva
