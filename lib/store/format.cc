#include "store/format.h"

#include <array>
#include <span>

#include "core/status.h"
#include "store/file_system.h"

namespace viva {
namespace {

constexpr std::int64_t kApplicationId = 0x56495641;  // "VIVA"

// Each format is the one before it and some statements, which make a new database and migrate an
// old one alike. docs/storage.md explains each table.
constexpr auto kFormat1 = std::to_array<std::string_view>({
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

// Format 1's fingerprint is the sample, which for a file of up to 8 MiB is also the digest. A
// recording has neither, and nor have an application's own frames, whose size is 0.
constexpr auto kFormat2 = std::to_array<std::string_view>({
    "ALTER TABLE entries ADD rewritten BLOB",
    "ALTER TABLE segments ADD sample BLOB",
    "ALTER TABLE segments ADD digest BLOB",
    "ALTER TABLE segments ADD sampled_until INTEGER",
    "ALTER TABLE segments ADD details TEXT",
    "CREATE TABLE reindexed (count INTEGER NOT NULL)",
    "INSERT INTO reindexed VALUES (0)",
    R"(UPDATE segments SET sample = fingerprint, digest = iif(size <= 8388608, fingerprint, NULL),
        sampled_until = iif(size <= 8388608, NULL, CAST(unixepoch('subsec') * 1e6 AS INTEGER) + 1000)
      FROM (SELECT body ->> 'segment' AS segment, max(body ->> 'size') AS size FROM entries
        WHERE kind = 'video' AND json_valid(body) AND body ->> 'host' IS NULL GROUP BY 1)
      WHERE id = segment AND size > 0)",
    "CREATE INDEX segments_sample ON segments (sample)",
    "CREATE TABLE stamps (key BLOB PRIMARY KEY, segment INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX stamps_segment ON stamps (segment)",
    R"(CREATE TABLE damaged_frames (
      segment INTEGER, frame INTEGER, PRIMARY KEY (segment, frame)) WITHOUT ROWID)",
    R"(CREATE TABLE call_tables (
      call INTEGER, name TEXT COLLATE NOCASE, PRIMARY KEY (call, name)) WITHOUT ROWID)",
    "INSERT INTO call_tables SELECT DISTINCT call, '' FROM results WHERE segment = 0",
    R"(CREATE TABLE pending_erasures (
      id INTEGER PRIMARY KEY, file TEXT NOT NULL, relative_path TEXT NOT NULL, host TEXT NOT NULL,
      first_byte INTEGER, size INTEGER))",
    "PRAGMA incremental_vacuum",  // Format 1 left deleted rows in free pages.
});

constexpr std::array<std::span<const std::string_view>, kFormatVersion> kFormats = {kFormat1,
                                                                                    kFormat2};

// 0 if the file is still blank. Fails if it is neither blank nor of a format that we read.
absl::StatusOr<std::int64_t> FormatOf(Sqlite& db) {
  std::int64_t format = 0;
  RETURN_IF_ERROR(db.Transact(Sqlite::Access::kRead, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto objects, db.Int("SELECT count(*) FROM sqlite_schema"));
    ASSIGN_OR_RETURN(const auto application, db.Int("SELECT * FROM pragma_application_id"));
    ASSIGN_OR_RETURN(format, db.Int("SELECT * FROM pragma_user_version"));
    if (objects == 0 && application == 0 && format == 0 && !db.read_only()) return absl::OkStatus();
    if (application != kApplicationId || format < 1)
      return StorageError(db.name(), " is not a VIVA database");
    if (format > kFormatVersion) {
      return StorageError(db.name(), " has format ", format, ", from a newer VIVA; this one reads ",
                          "formats up to ", kFormatVersion, ". Upgrade VIVA to open it");
    }
    return absl::OkStatus();
  }));
  return format;
}

// Migration is one transaction, so a crash leaves the old format whole.
absl::Status Migrate(Sqlite& db) {
  return db.Transact(Sqlite::Access::kDurableWrite, [&]() -> absl::Status {
    // Another process may have migrated first.
    ASSIGN_OR_RETURN(const std::int64_t format, FormatOf(db));
    for (const auto statements : std::span(kFormats).subspan(format)) {
      for (const std::string_view statement : statements) RETURN_IF_ERROR(db.Run(statement));
    }
    RETURN_IF_ERROR(db.Run(absl::StrCat("PRAGMA application_id = ", kApplicationId)));
    return db.Run(absl::StrCat("PRAGMA user_version = ", kFormatVersion));
  });
}

absl::StatusOr<Sqlite::Mode> ModeFor(const std::filesystem::path& path, bool read_only) {
  using Mode = Sqlite::Mode;
  if (path.empty()) return read_only ? Mode::kReadOnly : Mode::kWritable;
  if (const std::string type = NetworkFileSystemOf(path); !type.empty()) {
    if (read_only || IsOnReadOnlyStorage(path)) return Mode::kIsolated;
    return StorageError(path.string(), " is on a network file system (", type,
                        "), where writing can corrupt it. Keep the database on a local disk and "
                        "BACKUP TO the network, or open it read-only");
  }
  if (!IsOnReadOnlyStorage(path)) return read_only ? Mode::kReadOnly : Mode::kWritable;
  // A writer that has it open, through another mount or as another user, can be followed.
  std::error_code error;
  return exists(weakly_canonical(path, error) += "-shm", error) ? Mode::kReadOnly : Mode::kIsolated;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Sqlite>> OpenDatabaseFile(const std::filesystem::path& path,
                                                         bool read_only) {
  // SQLite takes a file of one byte for an empty one, and would overwrite it.
  if (std::error_code error; std::filesystem::file_size(path, error) == 1) {
    return StorageError(path.string(), " is not a VIVA database");
  }
  ASSIGN_OR_RETURN(const Sqlite::Mode mode, ModeFor(path, read_only));
  ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> db, Sqlite::Open(path, mode));
  ASSIGN_OR_RETURN(const std::int64_t format, FormatOf(*db));
  if (db->read_only()) {
    if (format == kFormatVersion) return db;
    ASSIGN_OR_RETURN(std::unique_ptr<Sqlite> copy, Sqlite::Open({}, Sqlite::Mode::kWritable));
    RETURN_IF_ERROR(db->CopyTo(*copy));
    RETURN_IF_ERROR(Migrate(*copy));
    copy->StandInFor(*db);
    return copy;
  }
  if (format == 0) {
    RETURN_IF_ERROR(db->Run("PRAGMA page_size = 8192"));
    RETURN_IF_ERROR(db->Run("PRAGMA auto_vacuum = INCREMENTAL"));  // DROP CACHE shrinks the file.
  }
  RETURN_IF_ERROR(db->UseWriteAheadLog());
  if (format < kFormatVersion) RETURN_IF_ERROR(Migrate(*db));
  return db;
}

}  // namespace viva
