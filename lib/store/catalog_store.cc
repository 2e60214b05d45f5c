#include "store/catalog_store.h"

#include <vector>

#include "core/status.h"
#include "store/chain.h"
#include "store/segment_store.h"

namespace viva {

using Blob = Sqlite::Blob;

namespace {

absl::StatusOr<std::vector<Entry>> ReadEntries(Sqlite& db, std::string_view condition,
                                               Sqlite::Arguments arguments = {}) {
  std::vector<Entry> entries;
  RETURN_IF_ERROR(db.Query(
      absl::StrCat("SELECT id, kind, owner, name, body FROM entries WHERE body IS NOT NULL AND (",
                   condition, ") ORDER BY id"),
      arguments, [&](const Sqlite::Row& row) {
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
  const std::string digest = Chain::DigestOf(entry, *salt);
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

absl::StatusOr<Catalog> CatalogStore::At(std::int64_t version, std::int64_t last_fragment) {
  absl::StatusOr<Catalog> catalog;
  RETURN_IF_ERROR(db_.Transact(Sqlite::Access::kRead, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(
        const std::vector<Entry> entries,
        ReadEntries(db_, "+added <= ?1 AND (removed IS NULL OR removed > ?1)", {version}));
    ASSIGN_OR_RETURN(const auto segments, SegmentStore(db_).All());
    catalog = AssembleCatalog(entries, segments);
    RETURN_IF_ERROR(Prefixed(catalog.status(), "the catalog of ", db_.name(), " is damaged: "));
    catalog->version = version;
    return ExtendRecordings(*catalog, last_fragment, [](const Recording&) { return true; });
  }));
  return catalog;
}

absl::StatusOr<std::int64_t> CatalogStore::LastVersionWith(std::string_view table) {
  return db_.Int(
      "SELECT max(removed) - 1 FROM entries WHERE kind = 'table' AND name = ? COLLATE NOCASE",
      {table});
}

absl::Status CatalogStore::ExtendRecordings(Catalog& catalog, std::int64_t last_fragment,
                                            bool (*may_have_grown)(const Recording&)) {
  catalog.last_fragment = last_fragment;
  for (Table& table : catalog.tables) {
    for (Video& video : table.videos) {
      if (video.recording && may_have_grown(*video.recording))
        RETURN_IF_ERROR(FragmentStore(db_).Extend(video, last_fragment));
    }
  }
  return absl::OkStatus();
}

absl::Status CatalogStore::Refresh() {
  ASSIGN_OR_RETURN(const std::int64_t version, db_.Int("SELECT max(number) FROM versions"));
  ASSIGN_OR_RETURN(const std::int64_t last_fragment, FragmentStore(db_).LastBy());
  const bool is_same_version = newest_ && newest_->version == version;
  if (is_same_version && newest_->last_fragment == last_fragment) return absl::OkStatus();
  ASSIGN_OR_RETURN(Catalog catalog, is_same_version ? *newest_ : At(version, last_fragment));
  if (is_same_version) {
    RETURN_IF_ERROR(ExtendRecordings(catalog, last_fragment, [](const Recording& recording) {
      return recording.open_until.has_value();
    }));
  }
  newest_ = std::make_shared<const Catalog>(std::move(catalog));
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
    return edit.changed_ ? Chain(db_).Append(version, description) : absl::OkStatus();
  });
}

}  // namespace viva
