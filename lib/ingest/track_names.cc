#include "ingest/track_names.h"

#include "absl/strings/str_cat.h"

namespace viva {

TrackNames::TrackNames(const Table* table) {
  if (!table) return;
  for (const Video& video : table->videos) {
    names_[{video.Address(), video.segment.track}] = video.source;
    taken_.insert(video.source);
  }
}

std::string TrackNames::Give(Video& video) {
  const std::string address = video.Address();
  const int track = video.segment.track;
  const auto [name, is_new] = names_.try_emplace({address, track}, video.source);
  if (is_new) {
    const std::string number = absl::StrCat("#", track + 1);
    if (track > 0) name->second += number;
    while (!taken_.insert(name->second).second) name->second += number;
  }
  video.source = name->second;
  video.query_address = video.source == address ? "" : address;
  return video.source;
}

}  // namespace viva
