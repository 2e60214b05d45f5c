#pragma once

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "core/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace viva {

// Binds bytes as a BLOB, where a plain string_view is TEXT.
struct Blob {
  std::string_view bytes;
};

// One connection to a SQLite file. Threads use it one statement or one transaction at a time.
class Sqlite {
 public:
  using Argument = std::variant<std::monostate, std::int64_t, double, std::string_view, Blob>;
  using Arguments = std::initializer_list<Argument>;

  // Valid only during the callback that is given it.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    bool IsNull(int column) const;
    std::int64_t Int(int column) const;
    double Double(int column) const;
    std::string_view Bytes(int column) const;
    std::string String(int column) const { return std::string(Bytes(column)); }

   private:
    sqlite3_stmt* statement_;
  };

  enum class Access : std::uint8_t {
    kRead,
    kWrite,         // Survives a crash; a power cut may undo it.
    kDurableWrite,  // Survives both.
  };

  enum class Mode : std::uint8_t {
    kWritable,
    kReadOnly,
    // Makes no file beside the database, and shares no memory, so it works on any storage. Such a
    // connection cannot follow a writer, and fails once one has changed the file.
    kIsolated,
  };

  // While one exists, what this thread waits for or works long at calls `poll`, and fails with it.
  class Interruptible {
   public:
    explicit Interruptible(std::function<absl::Status()> poll);
    Interruptible(const Interruptible&) = delete;
    Interruptible& operator=(const Interruptible&) = delete;
    ~Interruptible();

    static absl::Status Poll();

   private:
    std::function<absl::Status()> outer_;
  };

  // An empty path gives a private file that goes when the connection does.
  static absl::StatusOr<std::unique_ptr<Sqlite>> Open(const std::filesystem::path& path, Mode mode);
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;
  ~Sqlite();

  const std::string& name() const { return name_; }
  bool read_only() const { return read_only_; }

  // A second connection, for reading only. Null if the file is private.
  absl::StatusOr<std::unique_ptr<Sqlite>> OpenReader() const;
  // Replaces all of `other` with this database as one transaction sees it.
  absl::Status CopyTo(Sqlite& other);
  // Makes a private copy pass for its read-only original.
  void StandInFor(const Sqlite& original);

  // Runs one statement. `sql` is kept prepared, so it must not vary with data.
  absl::Status Query(std::string_view sql, Arguments arguments,
                     absl::FunctionRef<void(const Row&)> on_row);
  // What `read` makes of each row.
  template <typename Read, typename T = std::invoke_result_t<Read, const Row&>>
  absl::StatusOr<std::vector<T>> Select(std::string_view sql, Arguments arguments, Read read) {
    std::vector<T> all;
    RETURN_IF_ERROR(Query(sql, arguments, [&](const Row& row) { all.push_back(read(row)); }));
    return all;
  }
  // What `read` makes of the last row, if there is one.
  template <typename Read, typename T = std::invoke_result_t<Read, const Row&>>
  absl::StatusOr<std::optional<T>> Find(std::string_view sql, Arguments arguments, Read read) {
    std::optional<T> found;
    RETURN_IF_ERROR(Query(sql, arguments, [&](const Row& row) { found = read(row); }));
    return found;
  }
  absl::Status Run(std::string_view sql, Arguments arguments = {});
  // As Run, in a transaction of its own unless one is under way.
  absl::Status Write(std::string_view sql, Arguments arguments);
  // The first column of the last row, or 0 if there is none.
  absl::StatusOr<std::int64_t> Int(std::string_view sql, Arguments arguments = {});
  // As Int, for text or a blob.
  absl::StatusOr<std::string> Bytes(std::string_view sql, Arguments arguments = {});

  absl::Status UseWriteAheadLog();
  // Rewrites the file, so that it holds nothing but its rows.
  absl::Status Vacuum();
  // Moves the write-ahead log into the file and empties it. False if a reader still needs it.
  absl::StatusOr<bool> EmptyLog();

  // Commits if `body` succeeds, and else rolls back. Inside a transaction it only runs `body`.
  absl::Status Transact(Access access, absl::FunctionRef<absl::Status()> body);

 private:
  using Lock = std::unique_lock<std::recursive_timed_mutex>;

  Sqlite(const std::filesystem::path& path, Mode mode);

  absl::Status LastError() const;
  // Takes the lock and runs `sql`, which needs the file's write lock. While another process has
  // that, other threads may read.
  absl::Status RunWhenFree(Lock& lock, const char* sql);

  const std::filesystem::path path_;  // Absolute, or empty.
  const Mode mode_;
  const pid_t process_ = getpid();
  std::string name_;
  bool read_only_;
  std::filesystem::file_time_type written_;  // When an isolated file was, as it was opened.
  std::recursive_timed_mutex mutex_;
  bool is_polling_ = false;  // From within a statement, so that no other may begin.
  sqlite3* connection_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace viva
