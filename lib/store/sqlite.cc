#include "store/sqlite.h"

#include <sqlite3.h>

#include <system_error>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_replace.h"
#include "core/overloaded.h"
#include "core/stopwatch.h"
#include "store/vfs.h"

namespace viva {
namespace {

// Earlier versions can corrupt a WAL database that several connections write at once.
constexpr int kOldestSafeVersion = 3'051'003;
constexpr int kBusySeconds = 60;
constexpr std::chrono::milliseconds kBetweenLockPolls{100};

thread_local std::function<absl::Status()> poll_of_thread;

// SQLite gives ":memory:" and some characters meanings of their own, which a URI takes away.
std::string UriOf(const std::filesystem::path& path, Sqlite::Mode mode) {
  if (path.empty()) return "";
  std::string uri =
      "file://" + absl::StrReplaceAll(path.native(), {{"%", "%25"}, {"?", "%3f"}, {"#", "%23"}});
  if (mode != Sqlite::Mode::kIsolated) return uri;
  std::error_code error;
  const bool has_log = exists(std::filesystem::weakly_canonical(path, error) += "-wal", error);
  return uri + (has_log ? "?private_shm=1" : "?immutable=1");
}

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
          [&](Blob blob) {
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

Sqlite::Interruptible::Interruptible(std::function<absl::Status()> poll)
    : outer_(std::exchange(poll_of_thread, std::move(poll))) {}

Sqlite::Interruptible::~Interruptible() { poll_of_thread = std::move(outer_); }

absl::Status Sqlite::Interruptible::Poll() {
  return poll_of_thread ? poll_of_thread() : absl::OkStatus();
}

Sqlite::Sqlite(const std::filesystem::path& path, Mode mode)
    : path_(path.empty() ? path : absolute(path)),
      mode_(mode),
      name_(path.empty() ? "the temporary database" : path.string()),
      read_only_(mode != Mode::kWritable) {
  std::error_code error;
  written_ = last_write_time(path_, error);
}

absl::StatusOr<std::unique_ptr<Sqlite>> Sqlite::Open(const std::filesystem::path& path, Mode mode) {
  if (sqlite3_libversion_number() < kOldestSafeVersion) {
    return StorageError("VIVA needs SQLite 3.51.3 or later, but found ", sqlite3_libversion());
  }
  std::unique_ptr<Sqlite> db(new Sqlite(path, mode));
  const int flags =
      db->read_only_ ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  if (sqlite3_open_v2(UriOf(db->path_, mode).c_str(), &db->connection_,
                      flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, LockingVfs())) {
    return db->LastError();
  }
  sqlite3_busy_timeout(db->connection_, kBusySeconds * 1000);
  // Nothing in a file may run code.
  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                            SQLITE_DBCONFIG_ENABLE_VIEW}) {
    sqlite3_db_config(db->connection_, feature, 0, nullptr);
  }
  // Deleted rows are overwritten, so that retention need not rewrite the file.
  sqlite3_exec(db->connection_, "PRAGMA secure_delete = ON", nullptr, nullptr, nullptr);
  return db;
}

absl::StatusOr<std::unique_ptr<Sqlite>> Sqlite::OpenReader() const {
  if (path_.empty()) return nullptr;
  return Open(path_, std::max(mode_, Mode::kReadOnly));
}

absl::Status Sqlite::CopyTo(Sqlite& other) {
  constexpr int kPagesAStep = 1024;
  return Transact(Access::kRead, [&]() -> absl::Status {
    // The transaction takes its snapshot with its first read, and then no writer restarts the copy.
    RETURN_IF_ERROR(Run("SELECT count(*) FROM sqlite_schema"));
    sqlite3_backup* copy = sqlite3_backup_init(other.connection_, "main", connection_, "main");
    if (!copy) return other.LastError();
    absl::Status status;
    int code = SQLITE_OK;
    while (status.ok() && (code = sqlite3_backup_step(copy, kPagesAStep)) == SQLITE_OK)
      status = Interruptible::Poll();
    sqlite3_backup_finish(copy);
    return !status.ok() || code == SQLITE_DONE ? status : other.LastError();
  });
}

void Sqlite::StandInFor(const Sqlite& original) {
  name_ = original.name_;
  read_only_ = true;
}

Sqlite::~Sqlite() {
  if (getpid() != process_) return;  // The connection is the parent's.
  for (const auto& [sql, statement] : prepared_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Sqlite::Query(std::string_view sql, Arguments arguments,
                           absl::FunctionRef<void(const Row&)> on_row) {
  // Another thread's read of a chunk is over sooner than this one could sleep and be woken.
  constexpr int kTriesAwake = 200;
  if (getpid() != process_)
    return StorageError("a forked process must open the database for itself");
  Lock lock(mutex_, std::defer_lock);
  for (int i = 0; i < kTriesAwake && !lock.try_lock(); ++i) std::this_thread::yield();
  if (!lock) lock.lock();
  if (is_polling_) return StorageError("a callback cannot use ", name_, " while it is rewritten");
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
  if (std::error_code error; mode_ == Mode::kIsolated && last_write_time(path_, error) != written_)
    return StorageError(name_, " has been changed since it was opened; open it again");
  return code == SQLITE_DONE ? absl::OkStatus() : LastError();
}

absl::Status Sqlite::Write(std::string_view sql, Arguments arguments) {
  return Transact(Access::kWrite, [&] { return Run(sql, arguments); });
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

absl::Status Sqlite::RunWhenFree(Lock& lock, const char* sql) {
  for (const Stopwatch watch;;) {
    if (lock || lock.try_lock_for(kBetweenLockPolls)) {
      sqlite3_busy_timeout(connection_, kBetweenLockPolls.count());
      const int code = sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr);
      absl::Status status = code == SQLITE_OK ? absl::OkStatus() : LastError();
      sqlite3_busy_timeout(connection_, kBusySeconds * 1000);
      if (code != SQLITE_BUSY || watch.seconds() > kBusySeconds) return status;
      lock.unlock();
      sqlite3_sleep(2);  // Some statements bypass the busy handler.
    }
    RETURN_IF_ERROR(Interruptible::Poll());
  }
}

absl::Status Sqlite::UseWriteAheadLog() {
  Lock lock(mutex_, std::defer_lock);
  return RunWhenFree(lock, "PRAGMA journal_mode = WAL");
}

absl::Status Sqlite::Vacuum() {
  constexpr int kStepsAPoll = 2000;
  Lock lock(mutex_, std::defer_lock);
  RETURN_IF_ERROR(RunWhenFree(lock, "BEGIN IMMEDIATE; COMMIT"));
  const auto should_stop = [](void* connection) -> int {
    auto& self = *static_cast<Sqlite*>(connection);
    self.is_polling_ = true;
    const bool stops = !Interruptible::Poll().ok();
    self.is_polling_ = false;
    return stops;
  };
  sqlite3_progress_handler(connection_, kStepsAPoll, should_stop, this);
  absl::Status status = Run("VACUUM");
  sqlite3_progress_handler(connection_, 0, nullptr, nullptr);
  return status;
}

absl::StatusOr<bool> Sqlite::EmptyLog() {
  // A checkpoint blocks writers while it waits for readers, and a backup may read for hours.
  constexpr int kTries = 20;
  for (int tries = 0; tries < kTries; ++tries) {
    Lock lock(mutex_);
    sqlite3_busy_timeout(connection_, kBetweenLockPolls.count());
    const absl::StatusOr<std::int64_t> is_busy = Int("PRAGMA wal_checkpoint(TRUNCATE)");
    sqlite3_busy_timeout(connection_, kBusySeconds * 1000);
    lock.unlock();
    RETURN_IF_ERROR(is_busy.status());
    if (*is_busy == 0) return true;
    RETURN_IF_ERROR(Interruptible::Poll());
  }
  return false;
}

absl::Status Sqlite::Transact(Access access, absl::FunctionRef<absl::Status()> body) {
  if (getpid() != process_)
    return StorageError("a forked process must open the database for itself");
  Lock lock(mutex_, std::defer_lock);
  while (!lock.try_lock_for(kBetweenLockPolls)) RETURN_IF_ERROR(Interruptible::Poll());
  if (!sqlite3_get_autocommit(connection_)) return body();
  if (access != Access::kRead && read_only_) return StorageError(name_, " was opened read-only");
  const char* begin_write = access == Access::kWrite
                                ? "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE"
                                : "PRAGMA synchronous = FULL; BEGIN IMMEDIATE";
  RETURN_IF_ERROR(access == Access::kRead ? Run("BEGIN") : RunWhenFree(lock, begin_write));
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
    case SQLITE_INTERRUPT: return Stopped();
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
