#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "database/engine.h"
#include "database/queries.h"
#include "sql/statement.h"
#include "store/eraser.h"
#include "viva/result.h"

namespace viva {

// Each is in the file of its name.
absl::StatusOr<Result> Purge(Session& session, const statement::Purge& purge);
absl::StatusOr<Result> DropFace(Session& session, const statement::DropFace& drop);
// The second half of Purge, once the stretches are found. `deleted` are videos of older versions.
absl::StatusOr<Result> PurgeStretches(Session& session, const Catalog& catalog, const Table& table,
                                      const std::map<const Video*, Stretches>& found,
                                      std::span<const Video> deleted, QueryReport report);
// Whether any of the stretches has some of that time.
bool Touches(const Stretches& stretches, double start, double end);

// What those two share: one transaction, the counts of what it erased, and the cleaning up after.
class Erasure {
 public:
  struct Counts {
    std::int64_t videos = 0;
    std::int64_t rows = 0;
    std::int64_t faces = 0;
    std::int64_t corrections = 0;
    std::int64_t old_entries = 0;
    std::int64_t results = 0;
    std::int64_t transcripts = 0;
    std::int64_t stored_image_files = 0;
    std::int64_t index_files = 0;
    std::int64_t recorded_bytes = 0;
  };

  explicit Erasure(Session& session) : eraser(*session.store->file), session_(session) {}

  // Runs `body`, and then rids the files of what it deleted. Gives a row for each count.
  absl::StatusOr<Result> Run(absl::FunctionRef<absl::Status()> body, QueryReport report = {});
  // Just those rows.
  absl::StatusOr<Result> Report(QueryReport report) const;

  // The rest are for the body.

  // Erases the past entries that pass, with any rows or transcript that nothing else names.
  absl::Status ErasePast(absl::FunctionRef<bool(const Entry&, const EntryContent&)> test);
  // Those that no entry names.
  absl::Status EraseTranscripts(const std::set<std::string>& digests);
  absl::Status EraseStoredImages(const std::set<std::int64_t>& segments);
  // Says that something is left, and how to be rid of it.
  void Warn(std::string warning) { warnings_.insert(std::move(warning)); }

  Eraser eraser;
  Counts counts;

 private:
  // The digests that any entry names.
  absl::StatusOr<std::set<std::string>> Named();

  Session& session_;
  std::set<std::string> warnings_;
};

}  // namespace viva
