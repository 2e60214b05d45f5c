#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/arrow.h"
#include "viva/options.h"
#include "viva/type.h"
#include "viva/value.h"

namespace viva {

namespace internal {
struct ResultData;
}

// What a query cost.
struct Stats {
  // By function name: rows that it was run on, and rows that the cache answered. No entry is 0.
  // Speech recognition counts blocks of sound, and not rows.
  std::map<std::string, std::int64_t> calls;
  std::map<std::string, std::int64_t> cached;
  // Includes the frames that wanted ones are predicted from.
  std::int64_t frames_decoded = 0;
  // Read from local videos, and sent by servers for remote ones.
  std::int64_t bytes_fetched = 0;
  // Cached results, tables' rows and frame indexes read from the database.
  std::int64_t bytes_loaded = 0;
  double seconds = 0;
  // For services: by function name, the rows whose calls failed and gave NULL; and the total price.
  std::map<std::string, std::int64_t> failed{};
  double dollars = 0;
  // Frames and crops that the image half of a model ran on, for lack of an intermediate.
  std::int64_t pictures_encoded = 0;
  // Blocks of video whose detections were linked into tracks, for lack of cached links.
  std::int64_t blocks_linked = 0;
};

// What an answer is worth.
struct Guarantee {
  // "exact", "hinted", "finite-sample", "asymptotic", "approximate" or "best-effort"
  std::string kind;
  std::vector<std::string> hints;  // The hints that the answer depends on.
  std::string sentence;
};

// What the columns of grouped rows stand for, which a chart must know.
struct Grouping {
  enum class Role : std::uint8_t {
    kValue,  // Computed for each group.
    kKey,
    kTime,  // A key that is computed from the rows' times, such as `hour(timestamp)`.
  };

  std::vector<Role> roles;  // By column.
  // Whether a LIMIT or a condition on groups may have left some out.
  bool omits_groups = false;
};

// The rows of a finished statement. Immutable, cheap to copy and safe to share between threads. It
// may outlive its Database. Rows beyond the first 64 MiB wait in a temporary file.
class Result {
 public:
  explicit Result(std::shared_ptr<const internal::ResultData> data) : data_(std::move(data)) {}

  const std::vector<Field>& columns() const;
  std::size_t size() const;

  // Requires row < size() and column < columns().size(). An IMAGE is a FrameRef, and an AUDIO an
  // AudioRef. It is quickest row by row, and throws std::runtime_error if the temporary file cannot
  // be read.
  Value Get(std::size_t row, std::size_t column) const;

  // None unless the rows are those of a GROUP BY.
  std::optional<Grouping> grouping() const;

  // The database's time zone when the statement ran.
  absl::TimeZone time_zone() const;

  // The pixels of this result's frames, in the order given; none for a frame that is too damaged to
  // decode. Asking for many at once decodes each GOP once. More than 4 GiB of pixels is refused.
  absl::StatusOr<std::vector<std::optional<Image>>> Decode(std::span<const FrameRef> frames,
                                                           const RunOptions& options = {}) const;

  // The samples of this result's AUDIO values, in the order given. More than 4 GiB is refused.
  absl::StatusOr<std::vector<Audio>> Listen(std::span<const AudioRef> intervals,
                                            const RunOptions& options = {}) const;

  // Fills `stream`, which the caller must release. It makes one batch at a time. An IMAGE goes out
  // as a struct of `video` and `frame_number`, an AUDIO as one of `video`, `start` and `end` in
  // seconds, and an INTERVAL as a duration.
  void ToArrow(ArrowArrayStream* stream) const;

  const Stats& stats() const;
  const Guarantee& guarantee() const;
  // Problems that did not stop the statement, such as damaged frames. They also go to the log.
  const std::vector<std::string>& warnings() const;

  // A JSON document of where a SELECT's answer came from, for Database::Verify; see
  // docs/receipts.md. It reads the query's videos whole, and writes to the database, which must
  // still be open.
  absl::StatusOr<std::string> Receipt(const RunOptions& options = {}) const;

 private:
  friend class Footage;
  friend struct internal::ResultData;

  std::shared_ptr<const internal::ResultData> data_;
};

// What Database::Verify found, in sentences.
struct Verification {
  bool agrees() const { return differences.empty() && is_conclusive; }

  std::vector<std::string> differences;
  std::vector<std::string> checked;
  std::vector<std::string> unchecked;  // Each with the reason.
  // Whether the answer was checked, and the results that it was made from.
  bool is_conclusive = true;
};

// What became of each source, by absolute path or URL. A source is in one list.
struct IngestReport {
  struct Failure {
    std::string source;
    std::string reason;
  };

  std::vector<std::string> added;       // New, or it or its subtitles have changed.
  std::vector<std::string> unchanged;   // Already in the table.
  std::vector<std::string> moved;       // Took the place of a video whose file is gone.
  std::vector<std::string> duplicates;  // Added; it shares results with its twin in the table.
  std::vector<Failure> failed;
  // One for each failed or damaged source, and each doubtful subtitle file. They also go to the
  // log.
  std::vector<std::string> warnings;
  Stats stats;  // The cost of fetching and materialising.
  // The files and whole folders that a folder or a glob passed over, such as previews and bins.
  std::vector<Failure> skipped;
};

}  // namespace viva
