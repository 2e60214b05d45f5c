#include "store/sqlite.h"

#include <sqlite3.h>

#include <system_error>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/overloaded.h"
#include "core/status.h"
#include "core/stopwatch.h"

namespace viva {
namespace {

// Earlier versions can corrupt a WAL database that several connections write at once.
constexpr int kOldestSafeVersion = 3'051'003;
constexpr int kBusySeconds = 60;

int Bind(sqlite3_stmt* statement, int index, const Sqlite::Argument& argument) {
  // SQLite takes a null pointer for NULL, and an empty view may hold one.
  const auto data = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  return std::visit(
      Overloaded{
          [&](std::monostate) { return sqlite3_bind_null(statement, index); },
          [&](std::int64_t number) { return sqlite3_bind_int64(statement, index, number); },
          [&](double number) { return sqlite3_bind_double(statement, index, number); },
          [&](std::string_view text) {
            return sqlite3_bind_text64(statement, index, data(text), text.size(), nullptr,
                                       SQLITE_UTF8);
          },
          [&](Sqlite::Blob blob) {
            return sqlite3_bind_blob64(statement, index, data(blob.bytes), blob.bytes.size(),
                                       nullptr);
          },
      },
      argument);
}

}  // namespace

bool Sqlite::Row::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Sqlite::Row::Int(int column) const { return sqlite3_column_int64(statement_, column); }

double Sqlite::Row::Double(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Sqlite::Row::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

absl::StatusOr<std::unique_ptr<Sqlite>> Sqlite::Open(const std::filesystem::path& path,
                                                     bool read_only) {
  if (sqlite3_libversion_number() < kOldestSafeVersion) {
    return StorageError("VIVA needs SQLite 3.51.3 or later, but found ", sqlite3_libversion());
  }
  // SQLite gives ":memory:" and "file:..." meanings of their own; "./" takes those away.
  const std::string file = path.empty() ? "" : ("." / path).string();
  std::unique_ptr<Sqlite> db(
      new Sqlite(path.empty() ? "the temporary database" : path.string(), read_only));
  const int flags = read_only ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  if (sqlite3_open_v2(file.c_str(), &db->connection_, flags | SQLITE_OPEN_NOMUTEX, nullptr)) {
    return db->LastError();
  }
  sqlite3_busy_timeout(db->connection_, kBusySeconds * 1000);
  // Nothing in a file may run code.
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                            SQLITE_DBCONFIG_ENABLE_VIEW}) {
    sqlite3_db_config(db->connection_, feature, 0, nullptr);
  }
  return db;
}

Sqlite::~Sqlite() {
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Sqlite::Query(std::string_view sql, Arguments arguments,
                           absl::FunctionRef<void(const Row&)> on_row) {
  // Another thread's read of a chunk is over sooner than this one could sleep and be woken.
  constexpr int kTriesAwake = 200;
  std::unique_lock lock(mutex_, std::defer_lock);
  for (int i = 0; i < kTriesAwake && !lock.try_lock(); ++i) std::this_thread::yield();
  if (!lock) lock.lock();
  sqlite3_stmt*& prepared = prepared_[sql];
  if (!prepared && sqlite3_prepare_v2(connection_, sql.data(), static_cast<int>(sql.size()),
                                      &prepared, nullptr)) {
    return LastError();
  }
  sqlite3_stmt* statement = prepared;
  const absl::Cleanup reset = [statement] { sqlite3_reset(statement); };
  int index = 0;
  for (const Argument& argument : arguments) {
    if (Bind(statement, ++index, argument) != SQLITE_OK) return LastError();
  }
  int code = 0;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW) on_row(Row(statement));
  return code == SQLITE_DONE ? absl::OkStatus() : LastError();
}

absl::Status Sqlite::Run(std::string_view sql, Arguments arguments) {
  return Query(sql, arguments, [](const Row&) {});
}

absl::StatusOr<std::int64_t> Sqlite::Int(std::string_view sql, Arguments arguments) {
  std::int64_t number = 0;
  RETURN_IF_ERROR(Query(sql, arguments, [&](const Row& row) { number = row.Int(0); }));
  return number;
}

absl::StatusOr<std::string> Sqlite::Bytes(std::string_view sql, Arguments arguments) {
  std::string bytes;
  RETURN_IF_ERROR(Query(sql, arguments, [&](const Row& row) { bytes = row.Bytes(0); }));
  return bytes;
}

absl::Status Sqlite::UseWriteAheadLog() {
  const std::scoped_lock lock(mutex_);
  // The switch bypasses the busy handler when two processes make it at once.
  for (const Stopwatch watch;; sqlite3_sleep(5)) {
    absl::Status status = Run("PRAGMA journal_mode = WAL");
    if (sqlite3_errcode(connection_) != SQLITE_BUSY || watch.seconds() > kBusySeconds)
      return status;
  }
}

absl::Status Sqlite::Transact(Access access, absl::FunctionRef<absl::Status()> body) {
  const std::scoped_lock lock(mutex_);
  if (!sqlite3_get_autocommit(connection_)) return body();
  if (access != Access::kRead) {
    if (read_only_) return StorageError(name_, " was opened read-only");
    // This pragma acts when it is prepared, so it cannot be kept prepared.
    sqlite3_exec(
        connection_,
        access == Access::kWrite ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL",
        nullptr, nullptr, nullptr);
  }
  RETURN_IF_ERROR(Run(access == Access::kRead ? "BEGIN" : "BEGIN IMMEDIATE"));
  const absl::Cleanup roll_back = [this] {
    if (!sqlite3_get_autocommit(connection_)) Run("ROLLBACK").IgnoreError();
  };
  RETURN_IF_ERROR(body());
  return Run("COMMIT");
}

absl::Status Sqlite::LastError() const {
  const std::string cause = std::generic_category().message(sqlite3_system_errno(connection_));
  switch (sqlite3_errcode(connection_)) {
    case SQLITE_NOTADB: return StorageError(name_, " is not a VIVA database");
    case SQLITE_CORRUPT: return StorageError(name_, " is damaged: ", sqlite3_errmsg(connection_));
    case SQLITE_FULL: return StorageError("cannot write ", name_, ": the disk is full");
    case SQLITE_CANTOPEN: return StorageError("cannot open ", name_, ": ", cause);
    case SQLITE_IOERR:
      return StorageError("cannot read or write ", name_, ", perhaps as the disk is full: ", cause);
    case SQLITE_BUSY:
      return StorageError("another process has kept ", name_, " locked for ", kBusySeconds,
                          " seconds");
    default: return StorageError(name_, ": ", sqlite3_errmsg(connection_));
  }
}

}  // namespace viva
