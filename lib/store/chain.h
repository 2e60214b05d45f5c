#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "store/entry.h"
#include "store/sqlite.h"

namespace viva {

// The catalog's versions, each with a hash that covers all before it.
class Chain {
 public:
  struct Version {
    std::int64_t number = 0;
    absl::Time time;
    std::string change;
    std::string hash;
  };

  explicit Chain(Sqlite& db) : db_(db) {}

  static std::string DigestOf(const Entry& entry, std::string_view salt);

  // Adds the version that the entries with this number make.
  absl::Status Append(std::int64_t number, std::string_view change);

  // Oldest first.
  absl::StatusOr<std::vector<Version>> All() const;
  absl::StatusOr<std::optional<Version>> Find(std::int64_t number) const;
  // The number of the last that had been made by then, or 0.
  absl::StatusOr<std::int64_t> LastBy(absl::Time time) const;

  // A sentence for each entry and each version, up to this one, that does not fit its hash; and for
  // each of this one's entries that has been erased.
  absl::StatusOr<std::vector<std::string>> FindBreaks(std::int64_t last) const;

 private:
  absl::StatusOr<std::string> HashOf(const Version& version) const;

  Sqlite& db_;
};

}  // namespace viva
