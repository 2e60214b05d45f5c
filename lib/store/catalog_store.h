#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "store/catalog.h"
#include "store/entry.h"
#include "store/home.h"
#include "store/sqlite.h"

namespace viva {

// The changes that make one version. A failed write fails the whole change when it ends.
class CatalogEdit {
 public:
  // Adds the entry, and returns its new id. An entry that has an id replaces that one.
  std::int64_t Put(const Entry& entry);
  void Remove(std::int64_t id);

 private:
  friend class CatalogStore;

  CatalogEdit(Sqlite& db, std::int64_t version) : db_(db), version_(version) {}

  Sqlite& db_;
  std::int64_t version_;
  bool changed_ = false;
  absl::Status status_;
};

// The versioned catalog. An entry carries the version that added it and the one that removed it,
// and is checked against its digest whenever it is read. Versions chain over those salted digests,
// so an erasure can blank or cut down an old entry and leave the chain whole. Thread-safe.
class CatalogStore {
 public:
  using Editor = absl::FunctionRef<absl::Status(const Catalog& newest, CatalogEdit& edit)>;

  CatalogStore(Sqlite& db, Home home) : db_(db), home_(std::move(home)) {}

  absl::StatusOr<std::shared_ptr<const Catalog>> Newest();
  // As it stood at that version and fragment, but for what has been erased since.
  absl::StatusOr<Catalog> At(std::int64_t version, std::int64_t last_fragment);
  // The last version that had a table of this name which is gone now, or 0.
  absl::StatusOr<std::int64_t> LastVersionWith(std::string_view table);
  // The models of every version, oldest first.
  absl::StatusOr<std::vector<ModelEntry>> EveryModel();
  // The retention policies of all tables, dropped ones included.
  absl::StatusOr<std::vector<Retention>> EveryRetention();

  // Every table that there has been, each with all the videos, rows and corrections that it has
  // had in any version. All else of a table is as it last stood.
  absl::StatusOr<std::vector<Table>> History();

  // The entries of all versions, except erased ones.
  absl::StatusOr<std::vector<Entry>> Entries();
  // The ids of the newest version's. The others are past.
  absl::StatusOr<absl::flat_hash_set<std::int64_t>> PresentIds();
  // Leaves of a past entry only its digest, which without the salt tells nothing.
  absl::Status Erase(std::int64_t past);
  // Gives a past entry the content that is left of it after an erasure.
  absl::Status Rewrite(const Entry& past);

  // Runs `editor` while no one else can write, and commits what it changed as one version.
  // `description` is never erased, so it must hold nothing that a user wrote.
  absl::Status Change(std::string_view description, Editor editor);

 private:
  absl::Status Refresh();
  // Takes `catalog` on to `version`, by the entries that have come and gone between.
  absl::Status Advance(Catalog& catalog, std::int64_t version, std::int64_t last_fragment);
  VideoResolver ResolverFor(std::int64_t last_fragment);

  Sqlite& db_;
  const Home home_;
  // These members are touched only within transactions, which the connection serialises.
  std::shared_ptr<const Catalog> newest_;
  std::string newest_chain_;
  std::int64_t replacements_ = 0;  // SegmentStore::Replacements when `newest_` was read.
};

}  // namespace viva
