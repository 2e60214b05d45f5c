#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "store/catalog.h"
#include "store/entry.h"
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

// The versioned catalog. An entry is never rewritten: it carries the version that added it and the
// one that removed it. Versions chain over salted digests of their entries, so an entry's content
// can be erased and leave the chain whole. Thread-safe.
class CatalogStore {
 public:
  using Editor = absl::FunctionRef<absl::Status(const Catalog& newest, CatalogEdit& edit)>;

  explicit CatalogStore(Sqlite& db) : db_(db) {}

  absl::StatusOr<std::shared_ptr<const Catalog>> Newest();
  // As it stood at that version and fragment, but for what has been erased since.
  absl::StatusOr<Catalog> At(std::int64_t version, std::int64_t last_fragment);
  // The last version that had a table of this name which is gone now, or 0.
  absl::StatusOr<std::int64_t> LastVersionWith(std::string_view table);
  // Those of every version, oldest first.
  absl::StatusOr<std::vector<ModelEntry>> EveryModel();

  // Past entries are those that only older versions have. None that is erased is given.
  enum class Age : std::uint8_t { kPresent, kPast };
  absl::StatusOr<std::vector<Entry>> Entries(Age age);
  // Leaves of a past entry only its digest, which without the salt tells nothing.
  absl::Status Erase(const Entry& past);

  // Runs `editor` while no one else can write, and commits what it changed as one version.
  // `description` is never erased, so it must hold nothing that a user wrote.
  absl::Status Change(std::string_view description, Editor editor);

 private:
  absl::Status Refresh();
  absl::Status ExtendRecordings(Catalog& catalog, std::int64_t last_fragment,
                                bool (*may_have_grown)(const Recording&));

  Sqlite& db_;
  std::shared_ptr<const Catalog> newest_;  // Touched only within transactions, which take turns.
};

}  // namespace viva
