#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "store/chunk.h"
#include "store/sqlite.h"

namespace viva {

// Deletes from the tables that are not versioned, and then from the file's very bytes. Each count
// is of what it deleted. All but Scrub belong in one transaction.
class Eraser {
 public:
  // Where a chunk of results is from.
  struct Origin {
    std::string function;
    std::string version;
    std::string type;
    bool reads_stretches = false;
    std::int64_t segment = 0;
  };
  using ResultTest =
      absl::FunctionRef<bool(const Origin& origin, std::uint32_t frame, const Value& value)>;

  explicit Eraser(Sqlite& db) : db_(db) {}

  // Deletes the results that pass `test`, in the chunks that `may_hold` any. One of those that
  // cannot be read goes whole.
  absl::StatusOr<std::int64_t> EraseResults(absl::FunctionRef<bool(const Origin&)> may_hold,
                                            ResultTest test);
  // With all its results and its index.
  absl::StatusOr<std::int64_t> EraseSegment(std::int64_t segment);
  absl::Status SetTranscript(std::int64_t segment, std::string_view digest);
  // Unless a segment still has it.
  absl::StatusOr<std::int64_t> EraseTranscript(std::string_view digest);
  absl::Status EraseRows(std::string_view digest);

  // The digests of the transcripts, and of the chunks of rows, with this text in any letter case.
  absl::StatusOr<std::vector<std::string>> TranscriptsWith(std::string_view text);
  absl::StatusOr<std::vector<std::string>> RowsWith(std::string_view text);

  // Rewrites the file, so that no free page keeps anything, and empties the write-ahead log. False
  // if another process is reading, which keeps the log from being emptied.
  absl::StatusOr<bool> Scrub();

 private:
  absl::StatusOr<std::vector<std::string>> DigestsWith(std::string_view query,
                                                       std::string_view text);

  Sqlite& db_;
};

}  // namespace viva
