#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/lru_cache.h"
#include "core/query_metrics.h"
#include "video/video_source.h"

namespace viva {

// Turns references to sound into samples. It decodes fixed pages of a video and cuts intervals from
// those, so a sample's value does not depend on which interval it was asked for in. Thread-safe.
class Sounds {
 public:
  // `metrics` may be null.
  Sounds(const Catalog& catalog, VideoSource video_source, QueryMetrics* metrics,
         std::size_t threads = 1);

  // The interval's video must be in the catalog, and have sound.
  absl::StatusOr<Audio> Read(AudioRef interval);

 private:
  const Catalog& catalog_;
  const VideoSource video_source_;
  QueryMetrics* metrics_;
  // Samples, by segment and page.
  LruCache<std::pair<std::int64_t, std::int64_t>, std::vector<float>> pages_;
};

}  // namespace viva
