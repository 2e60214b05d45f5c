#include "store/catalog_store.h"

#include <vector>

#include "absl/time/clock.h"
#include "core/digest.h"
#include "core/status.h"
#include "store/segment_store.h"

namespace viva {

using Blob = Sqlite::Blob;

namespace {

absl::StatusOr<std::vector<Entry>> ReadEntries(Sqlite& db, std::string_view condition) {
  std::vector<Entry> entries;
  RETURN_IF_ERROR(db.Query(
      absl::StrCat("SELECT id, kind, owner, name, body FROM entries WHERE body IS NOT NULL AND (",
                   condition, ") ORDER BY id"),
      {}, [&](const Sqlite::Row& row) {
        entries.push_back({row.Int(0), std::string(row.Bytes(1)), row.Int(2),
                           std::string(row.Bytes(3)), std::string(row.Bytes(4))});
      }));
  return entries;
}

}  // namespace

std::int64_t CatalogEdit::Put(const Entry& entry) {
  if (entry.id != 0) Remove(entry.id);
  const absl::StatusOr<std::string> salt = db_.Bytes("SELECT randomblob(16)");
  status_.Update(salt.status());
  if (!status_.ok()) return 0;
  const std::string digest =
      Hasher().Add(*salt).Add(entry.kind).Add(entry.owner).Add(entry.name).Add(entry.body).Finish();
  const absl::StatusOr<std::int64_t> id = db_.Int(
      "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL) RETURNING id",
      {entry.kind, entry.owner, entry.name, entry.body, Blob{*salt}, Blob{digest}, version_});
  status_.Update(id.status());
  changed_ = true;
  return id.value_or(0);
}

void CatalogEdit::Remove(std::int64_t id) {
  if (status_.ok())
    status_ = db_.Run("UPDATE entries SET removed = ? WHERE id = ?", {version_, id});
  changed_ = true;
}

absl::StatusOr<std::vector<Entry>> CatalogStore::Entries(Age age) {
  constexpr std::string_view kIsPast =
      "(removed IS NOT NULL OR owner IN (SELECT id FROM entries WHERE kind = 'table' AND removed "
      "IS NOT NULL))";
  return ReadEntries(db_, absl::StrCat(age == Age::kPast ? "" : "NOT ", kIsPast));
}

absl::Status CatalogStore::Erase(const Entry& past) {
  return db_.Run("UPDATE entries SET name = NULL, body = NULL, salt = NULL WHERE id = ?",
                 {past.id});
}

absl::StatusOr<std::shared_ptr<const Catalog>> CatalogStore::Newest() {
  std::shared_ptr<const Catalog> newest;
  RETURN_IF_ERROR(db_.Transact(Sqlite::Access::kRead, [&] {
    absl::Status status = Refresh();
    newest = newest_;
    return status;
  }));
  return newest;
}

absl::StatusOr<std::vector<ModelEntry>> CatalogStore::EveryModel() {
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, ReadEntries(db_, "kind = 'model'"));
  ASSIGN_OR_RETURN(Catalog all, AssembleCatalog(entries, {}));
  return std::move(all.models);
}

absl::Status CatalogStore::Refresh() {
  ASSIGN_OR_RETURN(const std::int64_t version, db_.Int("SELECT max(number) FROM versions"));
  if (newest_ && newest_->version == version) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Entry> entries, ReadEntries(db_, "removed IS NULL"));
  ASSIGN_OR_RETURN(const auto segments, SegmentStore(db_).All());
  absl::StatusOr<Catalog> catalog = AssembleCatalog(entries, segments);
  RETURN_IF_ERROR(Prefixed(catalog.status(), "the catalog of ", db_.name(), " is damaged: "));
  catalog->version = version;
  newest_ = std::make_shared<const Catalog>(*std::move(catalog));
  return absl::OkStatus();
}

absl::Status CatalogStore::Change(std::string_view description, Editor editor) {
  return db_.Transact(Sqlite::Access::kDurableWrite, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::shared_ptr<const Catalog> newest, Newest());
    const std::int64_t version = newest->version + 1;
    CatalogEdit edit(db_, version);
    // The one thing that throws here is JSON, on text that is not UTF-8.
    RETURN_IF_ERROR(Catching(kQueryError, [&] { return editor(*newest, edit); }));
    RETURN_IF_ERROR(edit.status_);
    if (!edit.changed_) return absl::OkStatus();

    const std::int64_t time = absl::ToUnixMicros(absl::Now());
    ASSIGN_OR_RETURN(const std::string previous,
                     db_.Bytes("SELECT chain FROM versions WHERE number = ?", {newest->version}));
    Hasher chain;
    chain.Add(previous).Add(version).Add(time).Add(description);
    RETURN_IF_ERROR(db_.Query(
        "SELECT id, digest, removed IS ?1 FROM entries WHERE added = ?1 OR removed = ?1 ORDER BY "
        "id",
        {version},
        [&](const Sqlite::Row& row) { chain.Add(row.Int(0)).Add(row.Bytes(1)).Add(row.Int(2)); }));
    return db_.Run("INSERT INTO versions VALUES (?, ?, ?, ?)",
                   {version, time, description, Blob{chain.Finish()}});
  });
}

}  // namespace viva
