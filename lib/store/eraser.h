#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/segment.h"
#include "store/chunk.h"
#include "store/sqlite.h"

namespace viva {

// Deletes from the tables that are not versioned. Each count is of what it deleted. All belongs in
// one transaction.
class Eraser {
 public:
  // Where a chunk of results is from.
  struct Origin {
    std::string function;
    std::string version;
    std::string type;
    bool reads_intervals = false;
    std::int64_t segment = 0;
    std::int64_t call = 0;
  };
  // Whether the chunk's result `i` is to go.
  using ResultTest =
      absl::FunctionRef<bool(const Origin& origin, const Chunk& chunk, std::size_t i)>;

  // Footage that no table has any more, and whose bytes are still to be erased.
  struct PendingErasure {
    std::string file;
    std::string relative_path;
    std::string host;
    Fragments fragments;  // Only their offsets and sizes. With none, it is the whole file.
  };

  explicit Eraser(Sqlite& db) : db_(db) {}

  // Deletes the results that pass `test`, in the chunks that `may_hold` any: of one segment, or of
  // all. One of those chunks that cannot be read goes whole.
  absl::StatusOr<std::int64_t> EraseResults(std::optional<std::int64_t> segment,
                                            absl::FunctionRef<bool(const Origin&)> may_hold,
                                            ResultTest test);
  // The calls that may have been run on its values; see ResultCache::NoteTables.
  absl::StatusOr<std::set<std::int64_t>> CallsOver(std::string_view table);
  // With all its results and its index.
  absl::StatusOr<std::int64_t> EraseSegment(std::int64_t segment);
  absl::Status SetTranscript(std::int64_t segment, std::string_view digest);
  // Unless a segment still has it.
  absl::StatusOr<std::int64_t> EraseTranscript(std::string_view digest);
  absl::Status EraseValues(std::string_view digest, std::size_t field);

  // The bytes go after the commit. A crash between leaves these, and the next writer finishes them.
  absl::Status AddPending(const PendingErasure& erasure);
  absl::StatusOr<std::vector<PendingErasure>> Pending();
  absl::Status RemovePending(std::string_view file);

 private:
  Sqlite& db_;
};

}  // namespace viva
