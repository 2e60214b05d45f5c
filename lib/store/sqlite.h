#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace viva {

// One connection to a SQLite file. Threads take turns, a statement or a transaction at a time.
class Sqlite {
 public:
  struct Blob {
    std::string_view bytes;
  };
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

   private:
    sqlite3_stmt* statement_;
  };

  enum class Access : std::uint8_t {
    kRead,
    kWrite,         // Survives a crash; a power cut may undo it.
    kDurableWrite,  // Survives both.
  };

  // An empty path gives a private file that goes when the connection does.
  static absl::StatusOr<std::unique_ptr<Sqlite>> Open(const std::filesystem::path& path,
                                                      bool read_only);
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;
  ~Sqlite();

  const std::string& name() const { return name_; }
  bool read_only() const { return read_only_; }

  // Runs one statement. `sql` is kept prepared, so it must not vary with data.
  absl::Status Query(std::string_view sql, Arguments arguments,
                     absl::FunctionRef<void(const Row&)> on_row);
  absl::Status Run(std::string_view sql, Arguments arguments = {});
  // The first column of the last row, or 0 if there is none.
  absl::StatusOr<std::int64_t> Int(std::string_view sql, Arguments arguments = {});
  // The same for text or a blob.
  absl::StatusOr<std::string> Bytes(std::string_view sql, Arguments arguments = {});

  absl::Status UseWriteAheadLog();

  // Commits if `body` succeeds, and else rolls back. Inside a transaction it only runs `body`.
  absl::Status Transact(Access access, absl::FunctionRef<absl::Status()> body);

 private:
  Sqlite(std::string name, bool read_only) : name_(std::move(name)), read_only_(read_only) {}

  absl::Status LastError() const;

  const std::string name_;
  const bool read_only_;
  std::recursive_mutex mutex_;
  sqlite3* connection_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> prepared_;
};

}  // namespace viva
