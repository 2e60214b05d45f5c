#include "store/result_cache.h"

#include <algorithm>
#include <utility>

#include "core/images.h"
#include "core/status.h"
#include "core/tracking.h"

namespace viva {
namespace {

constexpr std::string_view kBytes = "length(head) + length(data) + length(scores) + length(boxes)";
constexpr std::string_view kCallsOfVersion =
    " FROM calls WHERE function = ?1 COLLATE NOCASE AND version = ?2 AND ?3 IN ('', type)";

std::string ResultsOfVersion() {
  return absl::StrCat(" FROM results WHERE call IN (SELECT id", kCallsOfVersion, ")");
}

}  // namespace

CallKey::CallKey(std::string digest, std::string function, std::string version, Type type)
    : digest(std::move(digest)),
      function(std::move(function)),
      version(std::move(version)),
      type(std::move(type)),
      // A commit rewrites the chunks that it adds to, and an index reads one for each row that it
      // chooses, so chunks of large values are short.
      frames_per_chunk(this->type == Type::Vector() ? 64 : kMostFramesAChunk) {
  if (this->function == kAppearanceFunction || this->function == kLinksFunction)
    frames_per_chunk = 256;
}

CallKey::CallKey(const BoundExpr& call)
    : CallKey("", call.function->signature().name, call.function->signature().version,
              IsForEachEdit(call) ? call.type.element() : call.type) {
  on_gpu = call.function->signature().on_gpu;
  reads_intervals = ReadsIntervals(call);
  Hasher hasher;
  hasher.Add(absl::AsciiStrToLower(function)).Add(version).Add(type.ToString());
  for (const ExprPtr& argument : call.args) {
    std::string constant;
    if (argument->is_constant() && !Varies(*argument)) AppendKey(argument->constant, 0, constant);
    const bool are_edits = IsForEachEdit(call) && &argument == &call.args.back();
    hasher.Add((are_edits ? Type::Text() : argument->type).ToString()).Add(constant);
  }
  if (const std::string& variant = call.function->signature().variant; !variant.empty())
    hasher.Add(variant);
  digest = hasher.Finish();
}

bool CallKey::ReadsIntervals(const BoundExpr& call) {
  const auto is_interval = [](const Type& type) { return type == Type::Audio() || IsClip(type); };
  return std::ranges::any_of(call.args, is_interval, &BoundExpr::type);
}

bool CallKey::Varies(const BoundExpr& argument) {
  // A clip names its video by an id that does not last.
  if (IsClip(argument.type)) return true;
  return !argument.is_constant() && argument.type != Type::Image();
}

absl::StatusOr<ResultCache::Found> ResultCache::Read(const CallKey& call, std::int64_t segment,
                                                     std::uint32_t chunk, const Wanted& wanted,
                                                     const Rows& only) {
  // Memory before the file: a commit in between then shows a result twice, and never not at all.
  const Address address(call.digest, segment, chunk);
  std::vector<Chunk> parts;
  {
    const MutexLock lock(mutex_);
    if (const auto own = uncommitted_.find(address); own != uncommitted_.end())
      parts = own->second.parts;
  }
  return ReadWith(call, address, std::move(parts), wanted, only);
}

absl::StatusOr<bool> ResultCache::HasAny(const CallKey& call, std::int64_t segment) {
  return db_.Int(
      "SELECT EXISTS (SELECT 1 FROM results WHERE call = (SELECT id FROM calls WHERE key = ?) AND "
      "segment = ?)",
      {Blob{call.digest}, segment});
}

bool ResultCache::Knows(const CallKey& call) {
  return db_.Int("SELECT count(*) FROM calls WHERE key = ?", {Blob{call.digest}}).value_or(0) > 0;
}

std::vector<std::string> ResultCache::OtherVersions(const CallKey& call, std::int64_t most) {
  return db_
      .Select(
          "SELECT version FROM calls WHERE function = ? COLLATE NOCASE AND type = ? AND version != "
          "? GROUP BY version ORDER BY max(id) DESC LIMIT ?",
          {call.function, call.type.ToString(), call.version, most},
          [](const Sqlite::Row& row) { return row.String(0); })
      .value_or(std::vector<std::string>());
}

absl::StatusOr<ResultCache::Found> ResultCache::ReadWith(const CallKey& call,
                                                         const Address& address,
                                                         std::vector<Chunk> parts,
                                                         const Wanted& wanted, const Rows& only) {
  const auto& [digest, segment, chunk] = address;
  ASSIGN_OR_RETURN(const PackedChunk packed,
                   mode_ == Mode::kBlank
                       ? PackedChunk()
                       : PackedChunk::Read(db_,
                                           "results WHERE call = (SELECT id FROM calls WHERE key = "
                                           "?) AND segment = ? AND chunk = ?",
                                           {Blob{digest}, segment, chunk}, call.type, wanted));
  std::optional<Chunk> stored = Chunk::Unpack(packed, call.type, packed.detail, only);
  Found found{.damaged = !packed.head.empty() && !stored, .bytes = packed.bytes_read};
  found.chunk = stored ? *std::move(stored)
                       : Chunk{.values = Column::Of(call.type, std::span<const Value>())};
  if (!parts.empty()) {
    parts.insert(parts.begin(), std::move(found.chunk));
    found.chunk = Chunk::Merge(parts);
  }
  return found;
}

void ResultCache::Add(const CallKey& call, std::int64_t segment, std::uint32_t chunk,
                      Chunk results) {
  const MutexLock lock(mutex_);
  const auto place =
      uncommitted_.try_emplace({call.digest, segment, chunk}, Uncommitted{call}).first;
  place->second.parts.push_back(std::move(results));
}

void ResultCache::NoteTables(const CallKey& call, const std::set<std::string>& tables) {
  const MutexLock lock(mutex_);
  tables_[call.digest].insert(tables.begin(), tables.end());
}

absl::Status ResultCache::Commit() {
  if (mode_ != Mode::kKept) return absl::OkStatus();
  const MutexLock committing(commit_mutex_);
  MutexLock lock(mutex_);
  const std::map<Address, Uncommitted> taken = uncommitted_;
  lock.unlock();
  if (!taken.empty() && !db_.read_only()) {
    const auto write_all = [&]() -> absl::Status {
      for (const auto& [address, results] : taken) RETURN_IF_ERROR(Write(address, results));
      return absl::OkStatus();
    };
    absl::Status status = db_.Transact(Sqlite::Access::kWrite, write_all);
    if (!status.ok() && intermediates_.MakeRoom())
      status = db_.Transact(Sqlite::Access::kWrite, write_all);
    RETURN_IF_ERROR(status);
  }
  lock.lock();
  for (const auto& [address, results] : taken) {
    std::vector<Chunk>& parts = uncommitted_.at(address).parts;
    parts.erase(parts.begin(), parts.begin() + std::ssize(results.parts));
    if (parts.empty()) uncommitted_.erase(address);
  }
  return absl::OkStatus();
}

std::size_t ResultCache::UncommittedBytes() {
  constexpr std::size_t kBytesOfEmptyPart = 512;
  const MutexLock lock(mutex_);
  std::size_t bytes = 0;
  for (const auto& [address, results] : uncommitted_) {
    for (const Chunk& part : results.parts) bytes += kBytesOfEmptyPart + part.values.Bytes();
  }
  return bytes;
}

absl::Status ResultCache::Write(const Address& address, const Uncommitted& results) {
  const CallKey& call = results.call;
  const auto& [digest, segment, chunk] = address;
  ASSIGN_OR_RETURN(const Found merged, ReadWith(call, address, results.parts, {}));
  const PackedChunk packed = merged.chunk.Pack();
  RETURN_IF_ERROR(
      db_.Run("INSERT INTO calls SELECT NULL, ?1, ?2, ?3, ?4, ?5 "
              "WHERE NOT EXISTS (SELECT 1 FROM calls WHERE key = ?1)",
              {Blob{digest}, call.function, call.version, call.type.ToString(),
               std::int64_t{call.reads_intervals}}));
  if (segment == 0 && !merged.chunk.hashes.empty()) {
    MutexLock lock(mutex_);
    // An empty name stands for any table.
    const auto tables = tables_.contains(digest) ? tables_.at(digest) : std::set<std::string>{""};
    lock.unlock();
    for (const std::string& table : tables) {
      RETURN_IF_ERROR(
          db_.Run("INSERT OR IGNORE INTO call_tables SELECT id, ? FROM calls WHERE key = ?",
                  {table, Blob{digest}}));
    }
  }
  return db_.Run(
      "INSERT OR REPLACE INTO results SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM calls WHERE "
      "key = ?1",
      {Blob{digest}, segment, chunk, std::string_view(call.on_gpu ? "cuda" : "cpu"),
       Blob{packed.head}, Blob{packed.parts[0]}, Blob{packed.parts[1]}, Blob{packed.parts[2]}});
}

absl::StatusOr<std::vector<ResultCache::Version>> ResultCache::Versions() {
  return db_.Select(
      "SELECT function, version FROM calls GROUP BY function COLLATE NOCASE, version "
      "ORDER BY min(id)",
      {}, [](const Sqlite::Row& row) { return Version{row.String(0), row.String(1)}; });
}

absl::StatusOr<Rows> ResultCache::ChunksOf(const CallKey& call, std::int64_t segment) {
  return db_.Select(
      "SELECT chunk FROM results WHERE call = (SELECT id FROM calls WHERE key = ?) AND "
      "segment = ? ORDER BY chunk",
      {Blob{call.digest}, segment},
      [](const Sqlite::Row& row) -> std::uint32_t { return row.Int(0); });
}

std::vector<std::string> ResultCache::VersionsOf(std::string_view function) {
  std::vector<std::string> versions;
  for (const Version& key : Versions().value_or(std::vector<Version>())) {
    if (key.function == function) versions.push_back(key.version);
  }
  return versions;
}

absl::StatusOr<ResultCache::Inventory> ResultCache::TakeInventory(const Version& key) {
  Inventory inventory;
  const auto count = [&](const Sqlite::Row& row) {
    inventory.bytes += row.Int(2);
    const auto chunk = Chunk::Unpack({.head = row.String(1)}, Type(), std::nullopt);
    if (!chunk || chunk->frames.empty()) return;
    inventory.results += std::ssize(chunk->frames);
    std::vector<bool>& known = inventory.frames[row.Int(0)];
    known.resize(std::max<std::size_t>(known.size(), chunk->frames.back() + 1));
    for (const std::uint32_t frame : chunk->frames) known[frame] = true;
  };
  RETURN_IF_ERROR(db_.Query(absl::StrCat("SELECT segment, head, ", kBytes, ResultsOfVersion()),
                            {key.function, key.version, key.type}, count));
  return inventory;
}

absl::StatusOr<std::int64_t> ResultCache::Drop(std::span<const Version> keys) {
  std::int64_t freed = 0;
  RETURN_IF_ERROR(db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    for (const auto& [function, version, type] : keys) {
      ASSIGN_OR_RETURN(const std::int64_t bytes,
                       db_.Int(absl::StrCat("SELECT sum(", kBytes, ")", ResultsOfVersion()),
                               {function, version, type}));
      freed += bytes;
      RETURN_IF_ERROR(
          db_.Run(absl::StrCat("DELETE", ResultsOfVersion()), {function, version, type}));
      RETURN_IF_ERROR(db_.Run(absl::StrCat("DELETE", kCallsOfVersion), {function, version, type}));
    }
    RETURN_IF_ERROR(db_.Run("DELETE FROM call_tables WHERE call NOT IN (SELECT id FROM calls)"));
    return db_.Run("PRAGMA incremental_vacuum");
  }));
  // The file shrinks at a checkpoint. If a reader keeps this one from ending, a later one does it.
  db_.Run("PRAGMA wal_checkpoint(PASSIVE)").IgnoreError();
  return freed;
}

absl::Status ResultCache::DropSegments(const Version& key, std::span<const std::int64_t> segments) {
  if (segments.empty()) return absl::OkStatus();
  return db_.Transact(Sqlite::Access::kWrite, [&] {
    absl::Status status;
    for (const std::int64_t segment : segments) {
      status.Update(db_.Run(absl::StrCat("DELETE", ResultsOfVersion(), " AND segment = ?4"),
                            {key.function, key.version, key.type, segment}));
    }
    return status;
  });
}

}  // namespace viva
