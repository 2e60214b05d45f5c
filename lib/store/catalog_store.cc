#include "store/catalog_store.h"

#include <limits>
#include <utility>
#include <vector>

#include "core/status.h"
#include "store/chain.h"
#include "store/segment_store.h"

namespace viva {

namespace {

constexpr std::string_view kIsPresent =
    "removed IS NULL AND (owner = 0 OR owner IN (SELECT id FROM entries WHERE kind = 'table' AND "
    "removed IS NULL))";

Entry ReadEntryKey(const Sqlite::Row& row) { return {row.Int(0), row.String(1), row.Int(2)}; }

// Passes over erased entries. An erasure removes what it blanks, so a blank one that is present is
// damaged.
absl::StatusOr<std::vector<Entry>> ReadEntries(Sqlite& db, std::string_view condition,
                                               Sqlite::Arguments arguments = {}) {
  std::vector<Entry> entries;
  std::int64_t damaged = 0;
  RETURN_IF_ERROR(db.Query(
      absl::StrCat("SELECT id, kind, owner, name, body, salt, coalesce(rewritten, digest) FROM "
                   "entries WHERE (coalesce(name, body, salt) IS NOT NULL OR ",
                   kIsPresent, ") AND (", condition, ") ORDER BY +id"),
      arguments, [&](const Sqlite::Row& row) {
        entries.push_back({row.Int(0), row.String(1), row.Int(2), row.String(3), row.String(4)});
        if (Chain::DigestOf(entries.back(), row.Bytes(5)) != row.Bytes(6)) damaged = row.Int(0);
      }));
  if (damaged == 0) return entries;
  return StorageError(db.name(), " is damaged: catalog entry ", damaged,
                      " does not fit its digest. Restore the file from a backup");
}

}  // namespace

std::int64_t CatalogEdit::Put(const Entry& entry) {
  if (entry.id != 0) Remove(entry.id);
  const absl::StatusOr<std::string> salt = db_.Bytes("SELECT randomblob(16)");
  status_.Update(salt.status());
  if (!status_.ok()) return 0;
  const std::string digest = Chain::DigestOf(entry, *salt);
  const absl::StatusOr<std::int64_t> id = db_.Int(
      "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL, NULL) RETURNING id",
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

absl::StatusOr<std::vector<Entry>> CatalogStore::Entries() { return ReadEntries(db_, "TRUE"); }

absl::StatusOr<absl::flat_hash_set<std::int64_t>> CatalogStore::PresentIds() {
  absl::flat_hash_set<std::int64_t> ids;
  RETURN_IF_ERROR(db_.Query(absl::StrCat("SELECT id FROM entries WHERE ", kIsPresent), {},
                            [&](const Sqlite::Row& row) { ids.insert(row.Int(0)); }));
  return ids;
}

absl::StatusOr<std::vector<Table>> CatalogStore::History() {
  ASSIGN_OR_RETURN(
      const std::vector<Entry> entries,
      ReadEntries(
          db_,
          "kind IN ('table', 'video', 'rows', 'correction') OR (owner != 0 AND removed IS NULL)"));
  ASSIGN_OR_RETURN(Catalog all,
                   AssembleCatalog(entries, ResolverFor(std::numeric_limits<std::int64_t>::max())));
  return std::move(all.tables);
}

absl::Status CatalogStore::Erase(std::int64_t past) {
  return db_.Run(
      "UPDATE entries SET name = NULL, body = NULL, salt = NULL, rewritten = NULL WHERE id = ?",
      {past});
}

absl::Status CatalogStore::Rewrite(const Entry& past) {
  ASSIGN_OR_RETURN(const std::string salt, db_.Bytes("SELECT randomblob(16)"));
  const std::string digest = Chain::DigestOf(past, salt);
  return db_.Run("UPDATE entries SET name = ?, body = ?, salt = ?, rewritten = ? WHERE id = ?",
                 {past.name, past.body, Blob{salt}, Blob{digest}, past.id});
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
  ASSIGN_OR_RETURN(Catalog all, AssembleCatalog(entries));
  return std::move(all.models);
}

absl::StatusOr<std::vector<Retention>> CatalogStore::EveryRetention() {
  ASSIGN_OR_RETURN(const std::vector<Entry> entries,
                   ReadEntries(db_, "kind = 'table' OR (kind = 'retention' AND removed IS NULL)"));
  ASSIGN_OR_RETURN(const Catalog all, AssembleCatalog(entries));
  std::vector<Retention> retentions;
  for (const Table& table : all.tables) {
    if (table.retention) retentions.push_back(*table.retention);
  }
  return retentions;
}

absl::StatusOr<Catalog> CatalogStore::At(std::int64_t version, std::int64_t last_fragment) {
  Catalog catalog;
  RETURN_IF_ERROR(db_.Transact(Sqlite::Access::kRead,
                               [&] { return Advance(catalog, version, last_fragment); }));
  return catalog;
}

absl::StatusOr<std::int64_t> CatalogStore::LastVersionWith(std::string_view table) {
  return db_.Int(
      "SELECT max(removed) - 1 FROM entries WHERE kind = 'table' AND name = ? COLLATE NOCASE",
      {table});
}

VideoResolver CatalogStore::ResolverFor(std::int64_t last_fragment) {
  return [this, last_fragment](Video& video) -> absl::Status {
    ASSIGN_OR_RETURN(video.segment, SegmentStore(db_).Get(video.segment.id));
    if (!video.recording) return absl::OkStatus();
    video.source = home_.Locate(video.source, video.recording->relative_path);
    return FragmentStore(db_).Extend(video, last_fragment);
  };
}

absl::Status CatalogStore::Advance(Catalog& catalog, std::int64_t version,
                                   std::int64_t last_fragment) {
  const std::int64_t from = std::exchange(catalog.version, version);
  if (from > 0) {
    constexpr std::string_view kRemoved =
        "SELECT id, kind, owner FROM entries WHERE removed > ? AND removed <= ?";
    ASSIGN_OR_RETURN(const auto removed, db_.Select(kRemoved, {from, version}, ReadEntryKey));
    RemoveEntries(removed, catalog);
  }
  if (std::exchange(catalog.last_fragment, last_fragment) != last_fragment) {
    for (Table& table : catalog.tables) {
      for (std::size_t i = 0; i < table.videos.size(); ++i) {
        const std::optional<Recording>& recording = table.videos[i].recording;
        if (recording && recording->open_until)
          RETURN_IF_ERROR(FragmentStore(db_).Extend(table.videos.Edit()[i], last_fragment));
      }
    }
  }
  ASSIGN_OR_RETURN(const std::vector<Entry> added,
                   ReadEntries(db_, "added > ?1 AND added <= ?2 AND coalesce(removed > ?2, 1)",
                               {from, version}));
  return Prefixed(AddEntries(added, ResolverFor(last_fragment), catalog), "the catalog of ",
                  db_.name(), " is damaged: ");
}

absl::Status CatalogStore::Refresh() {
  const auto chain_of = [&](std::int64_t version) {
    return db_.Bytes("SELECT chain FROM versions WHERE number = ?", {version});
  };
  ASSIGN_OR_RETURN(const std::int64_t version, db_.Int("SELECT max(number) FROM versions"));
  ASSIGN_OR_RETURN(const std::int64_t last_fragment, FragmentStore(db_).LastBy());
  ASSIGN_OR_RETURN(const std::int64_t replacements, SegmentStore(db_).Replacements());
  if (std::exchange(replacements_, replacements) != replacements) newest_.reset();
  if (newest_) {
    // The version in hand may have been read within a transaction that was then rolled back.
    ASSIGN_OR_RETURN(const std::string chain, chain_of(newest_->version));
    if (chain != newest_chain_ || last_fragment < newest_->last_fragment) newest_.reset();
  }
  if (newest_ && newest_->version == version && newest_->last_fragment == last_fragment)
    return absl::OkStatus();
  Catalog catalog = newest_ ? *newest_ : Catalog();
  RETURN_IF_ERROR(Advance(catalog, version, last_fragment));
  ASSIGN_OR_RETURN(newest_chain_, chain_of(version));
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
