#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "exec/eval/call_executor.h"
#include "media/indexer.h"
#include "media/live/recorder.h"
#include "store/catalog.h"

// What a driver and its workers send each other. Both must be the same release.

namespace viva {

struct WorkerRequest {
  enum class Kind : std::uint8_t {
    kCall,
    kFetch,
    kSample,
    kDigest,
    kIndex,
    kReindex,  // As kIndex, for a file that format 1 has indexed.
    kRecord,   // Starts the statement's recorder unless it runs, and takes its news.
    kErase,    // Erases the fragments that are sent or, if none are, the recording's file.
  };

  struct Source {
    Video video;  // The source includes credentials. Metadata and transcript are not sent.
    // A large index is left out until a worker says that it lacks it.
    std::optional<PackedIndex> index;
  };

  Kind kind = Kind::kCall;
  std::uint64_t statement = 0;  // A worker checks its files again for each new statement.
  std::vector<Source> sources;
  CallRows rows;  // For kCall. kFetch uses only the frames.

  std::string function;
  std::string version;
  std::string recipe;         // See Function::Recipe.
  bool keeps_frames = false;  // Another call on the same frames may follow.

  Recorder::Options recorder;  // For kRecord. kErase uses only the owner.
  Recorder::Request request = Recorder::Request::kGoOn;
};

struct WorkerResponse {
  absl::Status status;       // An error here is that of every row.
  bool lacks_index = false;  // Nothing was done: send the request again with its indexes.
  std::int64_t bytes_fetched = 0;

  // The results of kCall.
  Column values;  // NULL where a row has a fault.
  std::vector<std::pair<std::uint32_t, absl::Status>> faults;
  std::int64_t calls = 0;
  std::int64_t frames_decoded = 0;
  double load_seconds = 0;
  double call_seconds = 0;
  double decoding_seconds = 0;
  std::int64_t pictures_encoded = 0;
  double encoding_seconds = 0;
  std::vector<FrameRef> damage;  // The frames that did not decode whole.

  // kSample sets only the segment's sample, and kDigest only its digest. kIndex sets all but the
  // sample and the fingerprint, and the digest only if it has read the whole file.
  FileStamp stamp;
  std::string validator;
  IndexedSegment indexed;
  std::vector<IndexedSegment> other_tracks;  // From kIndex: the cameras after the first.
  bool was_misread = false;  // From kReindex: format 1 gave other pixels for the same packets.

  Recorder::News news;
};

std::string Pack(const WorkerRequest& request);
std::string Pack(const WorkerResponse& response);
absl::StatusOr<WorkerRequest> UnpackRequest(std::string_view bytes);
absl::StatusOr<WorkerResponse> UnpackResponse(std::string_view bytes);

}  // namespace viva
