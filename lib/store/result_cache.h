#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/bound_expr.h"
#include "core/bytes.h"
#include "core/digest.h"
#include "core/mutex.h"
#include "store/chunk.h"
#include "store/intermediate_cache.h"
#include "store/sqlite.h"

namespace viva {

// What results belong to: a function's name and version, and its arguments. The frame is given by
// where a result is stored, and arguments that vary by row by a hash beside it.
struct CallKey {
  // Requires an expression of kind kCall.
  explicit CallKey(const BoundExpr& call);
  // For reading results whose call is not at hand.
  CallKey(std::string digest, std::string function, std::string version, Type type);

  // Whether an argument is neither a constant nor the frame.
  static bool Varies(const BoundExpr& argument);
  // Whether one is sound or a clip, so that a result is about more than the frame that it lies at.
  static bool ReadsIntervals(const BoundExpr& call);

  std::string digest;
  std::string function;
  std::string version;
  Type type;
  std::uint32_t frames_per_chunk;
  bool on_gpu = false;  // Recorded, but not in the digest: any device's result serves all.
  bool reads_intervals = false;
};

// What is stored beside a result of the arguments that vary by row. `key` is AppendKey of each.
inline std::int64_t HashOfArguments(std::string_view key, Hasher& hasher) {
  return ByteReader(hasher.AddBytes(key).Finish()).Get<std::int64_t>();
}

// Names the function behind a call's vectors. Those of different functions cannot be compared.
inline std::string EmbedderOf(const CallKey& call) {
  return absl::StrCat(absl::AsciiStrToLower(call.function), " ", call.version);
}

// The results of calls, by source frame. They are readable once added, and reach the file with the
// next Commit. Thread-safe.
class ResultCache {
 public:
  struct Found {
    Chunk chunk;
    bool damaged = false;   // What the file held failed its checksum, and counts as missing.
    std::size_t bytes = 0;  // Read from the file.
  };

  struct Version {
    std::string function;
    std::string version;
    std::string type{};  // If set, only the calls that give this type.
  };

  // What the file has of one version.
  struct Inventory {
    std::int64_t results = 0;
    std::int64_t bytes = 0;
    std::map<std::int64_t, std::vector<bool>> frames;  // By segment: those that have a result.
  };

  enum class Mode : std::uint8_t {
    kKept,
    kScratch,  // What is added stays in memory, whatever is committed.
    kBlank,    // As kScratch, and Read ignores the file.
  };

  // On a full disk, `intermediates` are evicted to make room for results.
  ResultCache(Sqlite& db, Mode mode, IntermediateCache& intermediates)
      : db_(db), mode_(mode), intermediates_(intermediates) {}

  bool is_kept() const { return mode_ == Mode::kKept; }

  // `chunk` is a frame number divided by the call's frames_per_chunk. If the reader has no use for
  // what its zone map shows, its values are left unread, and given as NULL. See Chunk::Unpack for
  // `only`.
  absl::StatusOr<Found> Read(const CallKey& call, std::int64_t segment, std::uint32_t chunk,
                             const Wanted& wanted, const Rows& only = {});
  // Whether the file has any result of the call on the segment.
  absl::StatusOr<bool> HasAny(const CallKey& call, std::int64_t segment);
  // Whether it has any at all. These two take what cannot be read for none.
  bool Knows(const CallKey& call);
  // The latest other versions of the call's function that it has results of this type from.
  std::vector<std::string> OtherVersions(const CallKey& call, std::int64_t most);

  void Add(const CallKey& call, std::int64_t segment, std::uint32_t chunk, Chunk results);
  // Says which tables a query is about to run the call over. That is stored with its results for
  // rows without a frame, since only a hash tells what those were made from, and PURGE must know.
  void NoteTables(const CallKey& call, const std::set<std::string>& tables);

  // Results that the file has already win over ours. If it fails, the next Commit tries again. A
  // read-only database forgets instead.
  absl::Status Commit();
  // About how much memory the results that await a Commit take.
  std::size_t UncommittedBytes();

  // The methods below see only the file, so commit first.
  absl::StatusOr<std::vector<Version>> Versions();
  // The chunks that it has of the call on the segment, in order.
  absl::StatusOr<Rows> ChunksOf(const CallKey& call, std::int64_t segment);
  // Gives no versions if the file cannot be read.
  std::vector<std::string> VersionsOf(std::string_view function);
  absl::StatusOr<Inventory> TakeInventory(const Version& key);
  // Gives the pages back to the file system, and returns the bytes of the results.
  absl::StatusOr<std::int64_t> Drop(std::span<const Version> keys);
  absl::Status DropSegments(const Version& key, std::span<const std::int64_t> segments);

 private:
  using Address = std::tuple<std::string, std::int64_t, std::uint32_t>;  // Digest, segment, chunk.
  struct Uncommitted {
    CallKey call;
    std::vector<Chunk> parts;
  };

  absl::StatusOr<Found> ReadWith(const CallKey& call, const Address& address,
                                 std::vector<Chunk> parts, const Wanted& wanted,
                                 const Rows& only = {});
  absl::Status Write(const Address& address, const Uncommitted& results);

  Sqlite& db_;
  const Mode mode_;
  IntermediateCache& intermediates_;
  Mutex commit_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);  // One Commit runs at a time.
  Mutex mutex_;
  std::map<std::string, std::set<std::string>> tables_ ABSL_GUARDED_BY(mutex_);  // By digest.
  std::map<Address, Uncommitted> uncommitted_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
