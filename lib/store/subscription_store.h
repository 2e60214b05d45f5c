#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "store/sqlite.h"

namespace viva {

// How far each named subscription has got. Of its query only a hash is kept, as that may name a
// person.
class SubscriptionStore {
 public:
  struct Saved {
    std::string query;
    std::string cursor;
  };

  explicit SubscriptionStore(Sqlite& db) : db_(db) {}

  absl::StatusOr<std::optional<Saved>> Find(std::string_view name) const {
    return db_.Find("SELECT query, cursor FROM subscriptions WHERE name = ?", {name},
                    [](const Sqlite::Row& row) { return Saved{row.String(0), row.String(1)}; });
  }

  absl::Status Put(std::string_view name, const Saved& saved) {
    return db_.Write("INSERT OR REPLACE INTO subscriptions VALUES (?, ?, ?)",
                     {name, Blob{saved.query}, Blob{saved.cursor}});
  }

  absl::Status Remove(std::string_view name) {
    return db_.Write("DELETE FROM subscriptions WHERE name = ?", {name});
  }

 private:
  Sqlite& db_;
};

}  // namespace viva
