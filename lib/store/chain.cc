#include "store/chain.h"

#include "absl/time/clock.h"
#include "core/digest.h"
#include "core/status.h"

namespace viva {
namespace {

Chain::Version ReadVersion(const Sqlite::Row& row) {
  return {row.Int(0), absl::FromUnixMicros(row.Int(1)), std::string(row.Bytes(2)),
          std::string(row.Bytes(3))};
}

}  // namespace

std::string Chain::DigestOf(const Entry& entry, std::string_view salt) {
  return Hasher()
      .Add(salt)
      .Add(entry.kind)
      .Add(entry.owner)
      .Add(entry.name)
      .Add(entry.body)
      .Finish();
}

absl::StatusOr<std::string> Chain::HashOf(const Version& version) const {
  ASSIGN_OR_RETURN(const std::optional<Version> previous, Find(version.number - 1));
  Hasher chain;
  chain.Add(previous.value_or(Version()).hash)
      .Add(version.number)
      .Add(absl::ToUnixMicros(version.time))
      .Add(version.change);
  RETURN_IF_ERROR(db_.Query(
      "SELECT id, digest, removed IS ?1 FROM entries WHERE added = ?1 OR removed = ?1 ORDER BY id",
      {version.number},
      [&](const Sqlite::Row& row) { chain.Add(row.Int(0)).Add(row.Bytes(1)).Add(row.Int(2)); }));
  return chain.Finish();
}

absl::Status Chain::Append(std::int64_t number, std::string_view change) {
  const Version version{number, absl::Now(), std::string(change)};
  ASSIGN_OR_RETURN(const std::string hash, HashOf(version));
  return db_.Run("INSERT INTO versions VALUES (?, ?, ?, ?)",
                 {number, absl::ToUnixMicros(version.time), change, Sqlite::Blob{hash}});
}

absl::StatusOr<std::vector<Chain::Version>> Chain::All() const {
  std::vector<Version> all;
  RETURN_IF_ERROR(db_.Query("SELECT * FROM versions ORDER BY number", {},
                            [&](const Sqlite::Row& row) { all.push_back(ReadVersion(row)); }));
  return all;
}

absl::StatusOr<std::optional<Chain::Version>> Chain::Find(std::int64_t number) const {
  std::optional<Version> found;
  RETURN_IF_ERROR(db_.Query("SELECT * FROM versions WHERE number = ?", {number},
                            [&](const Sqlite::Row& row) { found = ReadVersion(row); }));
  return found;
}

absl::StatusOr<std::int64_t> Chain::LastBy(absl::Time time) const {
  return db_.Int("SELECT max(number) FROM versions WHERE time <= ?", {absl::ToUnixMicros(time)});
}

absl::StatusOr<std::vector<std::string>> Chain::FindBreaks(std::int64_t last) const {
  std::vector<std::string> breaks;
  RETURN_IF_ERROR(db_.Query(
      "SELECT id, kind, owner, name, body, salt, digest, added, coalesce(removed > ?1, 1), "
      "rewritten FROM entries WHERE added <= ?1",
      {last}, [&](const Sqlite::Row& row) {
        const Entry entry{row.Int(0), std::string(row.Bytes(1)), row.Int(2),
                          std::string(row.Bytes(3)), std::string(row.Bytes(4))};
        const bool is_erased = row.IsNull(4) || DigestOf(entry, row.Bytes(5)) == row.Bytes(9);
        if (is_erased ? row.Int(8) == 0 : DigestOf(entry, row.Bytes(5)) == row.Bytes(6)) return;
        breaks.push_back(absl::StrCat("catalog entry ", entry.id, " (", entry.kind,
                                      entry.name.empty() ? "" : " ", entry.name, ", of version ",
                                      row.Int(7), ") has been ", is_erased ? "erased" : "changed"));
      }));
  ASSIGN_OR_RETURN(const std::vector<Version> all, All());
  for (const Version& version : all) {
    if (version.number > last) break;
    ASSIGN_OR_RETURN(const std::string hash, HashOf(version));
    if (hash != version.hash)
      breaks.push_back(absl::StrCat("catalog version ", version.number, " (", version.change,
                                    ") does not fit its hash"));
  }
  return breaks;
}

}  // namespace viva
