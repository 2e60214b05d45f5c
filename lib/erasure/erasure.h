#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "engine/queries.h"
#include "engine/session.h"
#include "files/ownership.h"
#include "sql/syntax.h"
#include "store/eraser.h"
#include "viva/result.h"

namespace viva {

// These statements are in purge.cc, drop_face.cc and retention.cc; see viva/database.h.
absl::StatusOr<Result> Purge(Session& session, const Query& purged);
absl::StatusOr<Result> DropFace(Session& session, const std::string& name);
absl::Status ForgetFace(Session& session, std::string_view name);
absl::StatusOr<Result> SetRetention(Session& session, const Name& name,
                                    std::optional<double> seconds,
                                    const std::optional<Expr>& condition);
absl::StatusOr<Result> ShowRetention(Session& session);

// Erases what has expired, and logs what goes wrong, until the session is stopped.
absl::Status KeepRetention(Session& session);

Owner OwnerOf(const Store& store);
// Erases the footage that a crash has left between an erasure's commit and its end.
void ResumeErasures(Store& store);

// One erasure: its transaction, the counts of what it erased, and the cleaning up after.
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
    std::int64_t intermediates = 0;
    std::int64_t index_files = 0;
    std::int64_t recorded_bytes = 0;
  };

  // SQLite overwrites what is deleted, but a page may keep scraps of rows that it once moved. Only
  // rewriting the whole file is rid of those too.
  enum class Scrub : std::uint8_t { kDeletedRows, kWholeFile };

  explicit Erasure(Session& session)
      : store(session.store()), eraser(*store.file), session_(session) {}

  // Runs `body` as one change of the catalog, and then rids the files of what it deleted. It gives
  // a row for each count.
  absl::StatusOr<Result> Run(std::string_view change, Scrub scrub,
                             absl::FunctionRef<absl::Status()> body, QueryReport report = {});
  // The result that Run gives, for an erasure that had nothing to do.
  absl::StatusOr<Result> Report(QueryReport report) const;
  // Warns that something is left, and says how to erase it.
  void Warn(const auto&... parts) { warnings_.insert(absl::StrCat(parts...)); }

  // The remaining methods are for the `body` of Run.

  // The catalog and its history, as they were when the body began.
  const Catalog& catalog() const { return *catalog_; }
  const std::vector<Table>& history() const { return history_; }
  bool IsPresent(std::int64_t entry) const { return present_.contains(entry); }

  // Remove and Replace work on an entry of any version, and leave its old content in none. Stored
  // values and transcripts that no entry refers to any more are erased when the body ends.
  absl::Status Remove(std::int64_t entry);
  absl::Status Replace(const Entry& rest);
  // Puts a present entry after all others, as it is.
  void MoveToEnd(const Entry& entry) { edit_->Put(entry); }
  // Removes `rows[i]`, which are in order, from chunk i of one of history()'s ordinary tables.
  absl::Status RemoveRows(const Table& table, const std::vector<Rows>& rows);

  absl::Status EraseResults(std::optional<std::int64_t> segment,
                            absl::FunctionRef<bool(const Eraser::Origin&)> may_hold,
                            Eraser::ResultTest test);
  // Erases the results that may have been made from values that the table has lost. If need be,
  // `read_rest` is called with a function, to which it passes each batch of the remaining values.
  using ReadRest = absl::FunctionRef<absl::Status(absl::FunctionRef<void(const Batch&)>)>;
  absl::Status EraseResultsOfValues(const Table& table, const std::vector<Batch>& lost,
                                    ReadRest read_rest);
  absl::Status EraseSegment(const Segment& segment);
  absl::Status EraseStoredImages(const Segment& segment);
  // Of the frames whose flag is set or, with no flags, of all.
  absl::Status EraseIntermediates(const Segment& segment,
                                  const std::vector<bool>* frames = nullptr);

  Store& store;
  Eraser eraser;
  Counts counts;

 private:
  absl::Status RunBody(absl::FunctionRef<absl::Status()> body);
  void DropIndexes();

  Session& session_;
  const Catalog* catalog_ = nullptr;
  CatalogEdit* edit_ = nullptr;
  std::vector<Table> history_;
  absl::flat_hash_set<std::int64_t> present_;
  std::set<std::int64_t> affected_segments_;  // The segments that have lost results.
  std::set<std::string> warnings_;
};

}  // namespace viva
