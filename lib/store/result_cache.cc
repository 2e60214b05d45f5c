#include "store/result_cache.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/digest.h"
#include "core/images.h"
#include "core/status.h"

namespace viva {

using Blob = Sqlite::Blob;

CallKey::CallKey(std::string digest, std::string function, std::string version, Type type)
    : digest(std::move(digest)),
      function(std::move(function)),
      version(std::move(version)),
      type(std::move(type)),
      // A commit rewrites the chunks that it adds to, and an index reads one for each row that it
      // chooses, so chunks of large values are short.
      frames_per_chunk(this->type == Type::Vector() ? 64 : kMostFramesAChunk) {}

CallKey::CallKey(const Term& call)
    : CallKey("", call.function->signature().name, call.function->signature().version,
              IsForEachEdit(call) ? call.type.element() : call.type) {
  on_gpu = call.function->signature().on_gpu;
  reads_stretches = ReadsStretches(call);
  Hasher hasher;
  hasher.Add(absl::AsciiStrToLower(function)).Add(version).Add(type.ToString());
  for (const TermPtr& argument : call.args) {
    std::string constant;
    if (argument->is_constant() && !Varies(*argument)) AppendKey(argument->constant, 0, constant);
    const bool are_edits = IsForEachEdit(call) && &argument == &call.args.back();
    hasher.Add((are_edits ? Type::Text() : argument->type).ToString()).Add(constant);
  }
  digest = hasher.Finish();
}

bool CallKey::ReadsStretches(const Term& call) {
  const auto is_stretch = [](const Type& type) { return type == Type::Audio() || IsClip(type); };
  return std::ranges::any_of(call.args, is_stretch, &Term::type);
}

bool CallKey::Varies(const Term& argument) {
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
    const std::scoped_lock lock(mutex_);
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
  std::vector<std::string> versions;
  db_.Query(
         "SELECT version FROM calls WHERE function = ? COLLATE NOCASE AND type = ? AND version != "
         "? GROUP BY version ORDER BY max(id) DESC LIMIT ?",
         {call.function, call.type.ToString(), call.version, most},
         [&](const Sqlite::Row& row) { versions.emplace_back(row.Bytes(0)); })
      .IgnoreError();
  return versions;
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
  const std::scoped_lock lock(mutex_);
  const auto place =
      uncommitted_.try_emplace({call.digest, segment, chunk}, Uncommitted{call}).first;
  place->second.parts.push_back(std::move(results));
}

void ResultCache::NoteTables(const CallKey& call, const std::set<std::string>& tables) {
  const std::scoped_lock lock(mutex_);
  tables_[call.digest].insert(tables.begin(), tables.end());
}

absl::Status ResultCache::Commit() {
  if (mode_ != Mode::kKept) return absl::OkStatus();
  const std::scoped_lock turn(commit_turn_);
  std::unique_lock lock(mutex_);
  const std::map<Address, Uncommitted> taken = uncommitted_;
  lock.unlock();
  if (!taken.empty() && !db_.read_only()) {
    RETURN_IF_ERROR(db_.Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
      for (const auto& [address, results] : taken) RETURN_IF_ERROR(Write(address, results));
      return absl::OkStatus();
    }));
  }
  lock.lock();
  for (const auto& [address, results] : taken) {
    std::vector<Chunk>& parts = uncommitted_.at(address).parts;
    parts.erase(parts.begin(), parts.begin() + std::ssize(results.parts));
    if (parts.empty()) uncommitted_.erase(address);
  }
  return absl::OkStatus();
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
               std::int64_t{call.reads_stretches}}));
  if (segment == 0 && !merged.chunk.hashes.empty()) {
    std::unique_lock lock(mutex_);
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

}  // namespace viva
