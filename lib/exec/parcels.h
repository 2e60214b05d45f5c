#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "exec/call_rows.h"
#include "media/indexer.h"
#include "media/recorder.h"
#include "store/catalog.h"

// What a driver and its workers send each other. Both must be the same release.

namespace viva {

struct Order {
  enum class Kind : std::uint8_t {
    kCall,
    kFetch,
    kSample,
    kDigest,
    kIndex,
    kRecord,  // Starts the statement's recorder unless it runs, and takes its news.
    kErase,   // The fragments that are sent of a recording or, if none are, its file.
  };

  struct Source {
    Video video;  // Its source has its credentials. Metadata and transcript stay behind.
    // Left out if it is large, until a worker says that it lacks it.
    std::optional<PackedIndex> index;
  };

  Kind kind = Kind::kCall;
  std::uint64_t statement = 0;  // A worker looks at each file afresh for each.
  std::vector<Source> sources;
  CallRows rows;  // Of kCall. Of kFetch, just the frames.

  std::string function;
  std::string version;
  std::string recipe;         // See Function::Recipe.
  bool keeps_frames = false;  // Another call on them may follow.

  Recorder::Options recorder;  // Of kErase, just the owner.
  Recorder::Request request = Recorder::Request::kGoOn;
};

struct Delivery {
  absl::Status status;       // If it is an error, all rows fail so.
  bool lacks_index = false;  // Then nothing was done.
  std::int64_t bytes_fetched = 0;

  // Of kCall.
  Column values;  // NULL where a row has a fault.
  std::vector<std::pair<std::uint32_t, absl::Status>> faults;
  std::int64_t calls = 0;
  std::int64_t frames_decoded = 0;
  double load_seconds = 0;
  double call_seconds = 0;
  double decoding_seconds = 0;
  std::vector<FrameRef> damage;  // See Tally::NoteDamage.

  // kSample and kDigest give the segment just that. kIndex gives all but the sample and the
  // fingerprint, and the digest only if it has read the whole file.
  FileStamp stamp;
  std::string validator;
  IndexedSegment indexed;

  Recorder::News news;
};

std::string Pack(const Order& order);
std::string Pack(const Delivery& delivery);
absl::StatusOr<Order> UnpackOrder(std::string_view bytes);
absl::StatusOr<Delivery> UnpackDelivery(std::string_view bytes);

}  // namespace viva
