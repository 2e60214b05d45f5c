#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/session.h"

namespace viva {

// Finds the segment of each file of one ingest, and indexes the content that is new. It reads as
// little as is sound: nothing of an untouched file, and a local file once. Thread-safe.
class FileIdentifier {
 public:
  struct Found {
    Video video;  // Its source is the address without the query string.
    // The table's videos that are this one under a URL with another query, as when a link has been
    // signed anew.
    std::vector<const Video*> same_videos{};
  };

  // `table` is null if it is new.
  FileIdentifier(Session& session, const Catalog& catalog, const Table* table);

  // The table's video for this camera of the file at this address, or null.
  const Video* VideoAt(const std::string& address, int track = 0) const;
  absl::StatusOr<Found> Identify(const std::string& address, const std::stop_token& stop);
  // The segments of the cameras after `first`, which is what Identify found.
  absl::StatusOr<std::vector<Segment>> OtherTracks(const std::string& address, const Video& first,
                                                   const std::stop_token& stop);

 private:
  struct File;

  absl::StatusOr<WorkerResponse> Read(WorkerRequest::Kind kind, const File& file);
  absl::StatusOr<Segment> SegmentOf(const File& file);
  absl::StatusOr<Segment> Index(const File& file, const std::string& digest);
  absl::Status StoreOtherTracks(const Segment& first, std::vector<IndexedSegment>& others);
  // The known segment with this sample that has this digest.
  absl::StatusOr<std::optional<Segment>> WithDigest(const File& file, const std::string& digest);
  absl::Status GiveDigest(const Segment& sampled, const File& file, const std::string& digest);
  // Whether the file is this video under a newly signed URL.
  bool IsSignedAnew(const Video& video, const File& file) const;

  Session& session_;
  SegmentStore& segments_;
  const Catalog& catalog_;
  std::multimap<std::string, const Video*> by_name_;  // The table's videos, by path or bare URL.
  Mutex digest_mutex_;  // Serializes WithDigest, which reads and then updates a segment.
};

}  // namespace viva
