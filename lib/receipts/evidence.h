#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/digest.h"
#include "engine/result_data.h"

// The hashes that a receipt holds, which verifying it makes again. Each is SHA-256, in hex.

namespace viva {

inline constexpr int kReceiptFormat = 1;

// The hash of a video's bytes. A FrameSource has none, so its fingerprint stands in.
absl::StatusOr<std::string> HashVideo(const Video& video, Session& session);

// Adds rows to a hash that does not depend on how they are cut into batches.
void HashRows(const Batch& rows, Hasher& hasher);

// The stored results of one call on some segments.
//
// The cache may gain more later. So a receipt leaves a witness there: which results it covers, each
// with a tag of its value, by which a changed one can be named.
class StoredResults {
 public:
  struct Place {
    std::int64_t segment = 0;
    std::uint32_t frame = 0;
  };
  struct Findings {
    std::int64_t count = 0;
    std::string hash;
    std::int64_t missing = 0;  // Results that the witness lists and the cache lacks.
    std::vector<Place> changed;
    std::vector<Place> some;  // A random sample of the results that are there.
  };

  StoredResults(Session& session, CallKey call, std::set<std::int64_t> segments)
      : session_(session), call_(std::move(call)), segments_(std::move(segments)) {}

  // Hashes all the results, and stores the witness.
  absl::StatusOr<Findings> Witness();
  // Hashes the results that the witness of `hash` lists, or all if it is gone, and samples them.
  absl::StatusOr<Findings> Check(const std::string& hash, std::size_t sample);

  // Calls `visit(segment, chunk's number, its results)` for each chunk of `call`.
  absl::Status ForEachChunk(
      const CallKey& call,
      absl::FunctionRef<absl::Status(std::int64_t, std::uint32_t, const Chunk&)> visit);

 private:
  CallKey WitnessOf(const std::string& hash) const;

  Session& session_;
  const CallKey call_;
  const std::set<std::int64_t> segments_;
};

// An approximate answer cannot be made again, so the database remembers the hash of each receipt
// that it issues. `receipt` is its JSON, with the keys in order and no spaces.
absl::Status NoteIssued(std::string_view receipt, ResultCache& results);
bool WasIssued(std::string_view receipt, ResultCache& results);

}  // namespace viva
