#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "database/engine.h"
#include "database/queries.h"
#include "files/ownership.h"
#include "sql/statement.h"
#include "store/eraser.h"
#include "viva/result.h"

namespace viva {

// In purge.cc.
absl::StatusOr<Result> Purge(Session& session, const statement::Purge& purge);
// In drop_face.cc.
absl::StatusOr<Result> DropFace(Session& session, const statement::DropFace& drop);
absl::Status ForgetFace(Session& session, std::string_view name);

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
    std::int64_t index_files = 0;
    std::int64_t recorded_bytes = 0;
  };

  // SQLite overwrites what is deleted, but a page may keep scraps of rows that it once moved. Only
  // rewriting the whole file is rid of those too.
  enum class Scrub : std::uint8_t { kDeletedRows, kWholeFile };

  explicit Erasure(Session& session)
      : store(*session.store), eraser(*store.file), session_(session) {}

  // Runs `body` as one change of the catalog, and then rids the files of what it deleted. It gives
  // a row for each count.
  absl::StatusOr<Result> Run(std::string_view change, Scrub scrub,
                             absl::FunctionRef<absl::Status()> body, QueryReport report = {});
  // Just those rows.
  absl::StatusOr<Result> Report(QueryReport report) const;
  // Says that something is left, and how to be rid of it.
  void Warn(std::string warning) { warnings_.insert(std::move(warning)); }

  // The rest are for the body.

  // The catalog and its history, as they were when the body began.
  const Catalog& catalog() const { return *catalog_; }
  const std::vector<Table>& history() const { return history_; }
  bool IsPresent(std::int64_t entry) const { return present_.contains(entry); }

  // These two work on an entry of any age, and leave its content in no version. The stored values
  // and transcripts that nothing names any more go at the end.
  absl::Status Remove(std::int64_t entry);
  absl::Status Replace(const Entry& rest);
  // Puts a present entry after all others, as it is.
  void MoveToEnd(const Entry& entry) { edit_->Put(entry); }
  // Of one of history()'s ordinary tables: the `rows` of each chunk, which are in order.
  absl::Status RemoveRows(const Table& table, const std::vector<Rows>& rows);

  absl::Status EraseResults(std::optional<std::int64_t> segment,
                            absl::FunctionRef<bool(const Eraser::Origin&)> may_hold,
                            Eraser::ResultTest test);
  // The results that may have been made from values that the table has lost. It calls `read_rest`,
  // only if need be, with a function to pass each batch of the values that are left.
  using ReadRest = absl::FunctionRef<absl::Status(absl::FunctionRef<void(const Batch&)>)>;
  absl::Status EraseResultsOfValues(const Table& table, const std::vector<Batch>& lost,
                                    ReadRest read_rest);
  absl::Status EraseSegment(const Segment& segment);
  absl::Status EraseStoredImages(const Segment& segment);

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
  std::set<std::int64_t> thinned_segments_;  // Those that have lost results.
  std::set<std::string> warnings_;
};

}  // namespace viva
