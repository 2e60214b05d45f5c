#include "store/catalog.h"

#include <algorithm>

namespace viva {

std::optional<absl::Time> Video::Start() const {
  const auto given = metadata.find(kRecordedAt);
  if (given != metadata.end() && given->second.Is<absl::Time>())
    return given->second.As<absl::Time>();
  return segment.created;
}

const Video* Catalog::FindVideo(std::int64_t id) const {
  for (const Table& table : tables) {
    const auto video = std::ranges::lower_bound(table.videos, id, {}, &Video::id);
    if (video != table.videos.end() && video->id == id) return &*video;
  }
  return nullptr;
}

const Table& Catalog::TableOf(const Video& video) const {
  return *std::ranges::find_if(tables, [&](const Table& table) {
    return std::ranges::binary_search(table.videos, video.id, {}, &Video::id);
  });
}

}  // namespace viva
