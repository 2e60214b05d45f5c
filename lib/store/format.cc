#include "store/format.h"

#include <array>

#include "core/status.h"

namespace viva {
namespace {

constexpr std::int64_t kApplicationId = 0x56495641;  // "VIVA"

// docs/storage.md explains each table.
constexpr auto kSchema = std::to_array<std::string_view>({
    R"(CREATE TABLE versions (
      number INTEGER PRIMARY KEY, time INTEGER NOT NULL, change TEXT NOT NULL, chain BLOB NOT NULL))",
    R"(CREATE TABLE entries (
      id INTEGER PRIMARY KEY, kind TEXT NOT NULL, owner INTEGER NOT NULL, name TEXT, body TEXT,
      salt BLOB, digest BLOB NOT NULL, added INTEGER NOT NULL, removed INTEGER))",
    R"(CREATE TABLE segments (
      id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint BLOB NOT NULL UNIQUE, codec TEXT NOT NULL,
      width INTEGER NOT NULL, height INTEGER NOT NULL, frames INTEGER NOT NULL,
      duration REAL NOT NULL, created INTEGER, damage TEXT NOT NULL,
         has_sound INTEGER NOT NULL, transcript TEXT NOT NULL))",
    R"(CREATE TABLE frame_indexes (
      segment INTEGER PRIMARY KEY, version INTEGER NOT NULL, timeline BLOB NOT NULL,
      packets BLOB NOT NULL, sound BLOB NOT NULL))",
    "CREATE TABLE transcripts (digest TEXT NOT NULL UNIQUE, cues BLOB NOT NULL)",
    R"(CREATE TABLE calls (
      id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB NOT NULL UNIQUE, function TEXT NOT NULL,
      version TEXT NOT NULL, type TEXT NOT NULL, reads_stretches INTEGER NOT NULL))",
    R"(CREATE TABLE results (
      call INTEGER NOT NULL, segment INTEGER NOT NULL, chunk INTEGER NOT NULL, device TEXT NOT NULL,
         head BLOB NOT NULL, data BLOB NOT NULL, scores BLOB NOT NULL, boxes BLOB NOT NULL,
         UNIQUE (call, segment, chunk)))",
    R"(CREATE TABLE table_chunks (
         digest TEXT NOT NULL, field INTEGER NOT NULL,
         head BLOB NOT NULL, data BLOB NOT NULL, scores BLOB NOT NULL, boxes BLOB NOT NULL,
         UNIQUE (digest, field)))",
    "CREATE TABLE statistics (key BLOB PRIMARY KEY, count REAL NOT NULL, sum REAL NOT NULL)",
    R"(CREATE TABLE fragments (
      id INTEGER PRIMARY KEY AUTOINCREMENT, segment INTEGER NOT NULL, arrived INTEGER NOT NULL,
      kept_by INTEGER NOT NULL, first_frame INTEGER NOT NULL, end_frame INTEGER NOT NULL,
      start_tick INTEGER NOT NULL, end_tick INTEGER NOT NULL, first_byte INTEGER NOT NULL,
      size INTEGER NOT NULL, is_last INTEGER NOT NULL, version INTEGER NOT NULL,
      timeline BLOB NOT NULL, packets BLOB NOT NULL, sound BLOB NOT NULL,
      UNIQUE (segment, first_frame)))",
    R"(CREATE TABLE subscriptions (
      name TEXT PRIMARY KEY COLLATE NOCASE, query BLOB NOT NULL, cursor BLOB NOT NULL))",
    "CREATE INDEX entries_added ON entries (added)",
    "CREATE INDEX entries_removed ON entries (removed)",
});

// Whether the file is still blank. Fails if it is neither blank nor of a format that we read.
absl::StatusOr<bool> IsBlank(Sqlite& db) {
  bool blank = false;
  RETURN_IF_ERROR(db.Transact(Sqlite::Access::kRead, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto objects, db.Int("SELECT count(*) FROM sqlite_schema"));
    ASSIGN_OR_RETURN(const auto application, db.Int("SELECT * FROM pragma_application_id"));
    ASSIGN_OR_RETURN(const auto version, db.Int("SELECT * FROM pragma_user_version"));
    blank = objects == 0 && application == 0 && version == 0;
    if (blank && !db.read_only()) return absl::OkStatus();
    if (application != kApplicationId) return StorageError(db.name(), " is not a VIVA database");
    if (version > kFormatVersion) {
      return StorageError(db.name(), " has format ", version,
                          ", from a newer VIVA; this one reads ", "formats up to ", kFormatVersion,
                          ". Upgrade VIVA to open it");
    }
    return absl::OkStatus();
  }));
  return blank;
}

absl::Status CreateSchema(Sqlite& db) {
  ASSIGN_OR_RETURN(const bool still_blank, IsBlank(db));  // Another process may have come first.
  if (!still_blank) return absl::OkStatus();
  for (const std::string_view statement : kSchema) RETURN_IF_ERROR(db.Run(statement));
  RETURN_IF_ERROR(db.Run(absl::StrCat("PRAGMA application_id = ", kApplicationId)));
  return db.Run(absl::StrCat("PRAGMA user_version = ", kFormatVersion));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Sqlite>> OpenDatabaseFile(const std::filesystem::path& path,
                                                         bool read_only) {
  // SQLite takes a file of one byte for an empty one, and would overwrite it.
  if (std::error_code error; std::filesystem::file_size(path, error) == 1) {
    return StorageError(path.string(), " is not a VIVA database");
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> db, Sqlite::Open(path, read_only));
  ASSIGN_OR_RETURN(const bool blank, IsBlank(*db));
  if (!blank) return db;
  RETURN_IF_ERROR(db->Run("PRAGMA page_size = 8192"));
  RETURN_IF_ERROR(
      db->Run("PRAGMA auto_vacuum = INCREMENTAL"));  // So that DROP CACHE can shrink it.
  RETURN_IF_ERROR(db->UseWriteAheadLog());
  RETURN_IF_ERROR(db->Transact(Sqlite::Access::kDurableWrite, [&] { return CreateSchema(*db); }));
  return db;
}

}  // namespace viva
