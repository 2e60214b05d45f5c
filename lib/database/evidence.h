#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/digest.h"
#include "database/result_data.h"

// The hashes that a receipt holds, which verifying it makes again. Each is SHA-256, in hex.

namespace viva {

inline constexpr int kReceiptFormat = 1;

// Of an application's own frames, which have no bytes, it is their fingerprint.
absl::StatusOr<std::string> HashVideo(const Video& video, Session& session);

// Of rows, however they are cut into batches.
class RowsHash {
 public:
  void Add(const Batch& rows);
  std::string Finish() { return hasher_.FinishHex(); }

 private:
  Hasher hasher_;
};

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
    // Against a witness.
    std::int64_t missing = 0;
    std::vector<Place> changed;
    std::vector<Place> some;  // Of those that are there, at random.
  };

  StoredResults(Session& session, CallKey call, std::set<std::int64_t> segments)
      : session_(session), call_(std::move(call)), segments_(std::move(segments)) {}

  // Hashes all that there are, and leaves the witness.
  absl::StatusOr<Findings> Witness();
  // Hashes those of the witness that went with this hash or, if it is gone, all. It draws so many.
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
