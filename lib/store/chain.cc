#include "store/chain.h"

#include "absl/time/clock.h"
#include "core/digest.h"
#include "core/status.h"

namespace viva {
namespace {

Chain::Version ReadVersion(const Sqlite::Row& row) {
  return {row.Int(0), absl::FromUnixMicros(row.Int(1)), row.String(2), row.String(3)};
}

}  // namespace

std::string Chain::DigestOf(const Entry& entry, std::string_view salt) {
  const auto& [id, kind, owner, name, body] = entry;
  return Hasher().Add(salt).Add(kind).Add(owner).Add(name).Add(body).Finish();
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
                 {number, absl::ToUnixMicros(version.time), change, Blob{hash}});
}

absl::StatusOr<std::vector<Chain::Version>> Chain::All() const {
  return db_.Select("SELECT * FROM versions ORDER BY number", {}, ReadVersion);
}

absl::StatusOr<std::optional<Chain::Version>> Chain::Find(std::int64_t number) const {
  return db_.Find("SELECT * FROM versions WHERE number = ?", {number}, ReadVersion);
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
        const Entry entry{row.Int(0), row.String(1), row.Int(2), row.String(3), row.String(4)};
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
