#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/status.h"
#include "files/url.h"
#include "store/catalog.h"
#include "viva/result.h"

namespace viva {

// A file on its way into a table, or one camera of it.
struct IngestedFile {
  std::string address;
  absl::StatusOr<Video> video = Stopped();  // Until it has been read.
  std::string name = NameOfAddress(address);
  std::vector<const Video*> same_videos;  // See FileIdentifier::Found.
  std::vector<Video> other_tracks;        // Until AddOtherTracks gives each its own place.
  Metadata metadata;
  absl::StatusOr<std::vector<std::string>> sidecars = std::vector<std::string>();
  bool keeps_subtitles = false;       // The video keeps its old ones, as a sidecar was unreadable.
  std::vector<std::string> warnings;  // About subtitles.
  const Video* continued = nullptr;   // See ExamineUpload.
};

}  // namespace viva
