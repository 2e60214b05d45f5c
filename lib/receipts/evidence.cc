#include "receipts/evidence.h"

#include <random>

#include "absl/strings/escaping.h"
#include "core/bytes.h"
#include "video/frame_source_segment.h"

namespace viva {
namespace {

// Adds the result to the hash, and returns its tag.
std::int64_t AddResult(std::int64_t segment, const Chunk& chunk, std::size_t i, Hasher& all,
                       Hasher& one) {
  std::string value;
  AppendKey(chunk.values, i, value);
  all.Add(segment).Add(chunk.frames[i]).Add(chunk.hashes.empty() ? 0 : chunk.hashes[i]).Add(value);
  return ByteReader(one.AddBytes(value).Finish()).Get<std::uint32_t>();
}

// Witnesses and the hashes of issued receipts are kept in the result cache, under such keys.
CallKey WitnessKey(std::string digest) {
  return {std::move(digest), "WITNESS OF receipts", "1", Type::BigInt()};
}

CallKey KeyOfReceipt(std::string_view receipt) {
  return WitnessKey(Hasher().Add("receipt").Add(receipt).Finish());
}

}  // namespace

absl::Status NoteIssued(std::string_view receipt, ResultCache& results) {
  results.Add(KeyOfReceipt(receipt), 0, 0,
              {{0}, {}, Column::Of(Type::BigInt(), std::vector<std::int64_t>{1})});
  return results.Commit();
}

bool WasIssued(std::string_view receipt, ResultCache& results) {
  return results.Knows(KeyOfReceipt(receipt));
}

absl::StatusOr<std::string> HashVideo(const Video& video, Session& session) {
  if (IsFrameSource(video.segment)) return absl::BytesToHexString(video.segment.fingerprint);
  ASSIGN_OR_RETURN(const auto bytes, OpenBytes(video, session.video_source()));
  Hasher hasher;
  std::string buffer(std::size_t{4} << 20, '\0');
  for (std::int64_t offset = 0;; offset += std::ssize(buffer)) {
    RETURN_IF_ERROR(session.monitor().Poll());
    const absl::StatusOr<std::size_t> count = bytes->Read(offset, buffer);
    RETURN_IF_ERROR(Unreadable(video, count.status()));
    hasher.AddBytes(std::string_view(buffer).substr(0, *count));
    if (*count < buffer.size()) return hasher.FinishHex();
  }
}

void HashRows(const Batch& rows, Hasher& hasher) {
  std::string key;
  for (std::size_t row = 0; row < rows.size; ++row) {
    key.clear();
    for (const Column& column : rows.columns) AppendKey(column, row, key);
    hasher.Add(key);
  }
}

CallKey StoredResults::WitnessOf(const std::string& hash) const {
  return WitnessKey(Hasher().Add("witness").Add(call_.digest).Add(hash).Finish());
}

absl::Status StoredResults::ForEachChunk(
    const CallKey& call,
    absl::FunctionRef<absl::Status(std::int64_t, std::uint32_t, const Chunk&)> visit) {
  ResultCache& results = session_.store().results;
  for (const std::int64_t segment : segments_) {
    ASSIGN_OR_RETURN(const Rows chunks, results.ChunksOf(call, segment));
    for (const std::uint32_t number : chunks) {
      RETURN_IF_ERROR(session_.monitor().Poll());
      ASSIGN_OR_RETURN(const ResultCache::Found found, results.Read(call, segment, number, {}));
      RETURN_IF_ERROR(visit(segment, number, found.chunk));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<StoredResults::Findings> StoredResults::Witness() {
  ResultCache& results = session_.store().results;
  RETURN_IF_ERROR(results.Commit());
  Hasher all;
  Hasher one;
  Findings findings;
  std::map<std::pair<std::int64_t, std::uint32_t>, Chunk> witness;
  RETURN_IF_ERROR(
      ForEachChunk(call_, [&](std::int64_t segment, std::uint32_t number, const Chunk& chunk) {
        std::vector<std::int64_t> tags;
        for (std::size_t i = 0; i < chunk.frames.size(); ++i)
          tags.push_back(AddResult(segment, chunk, i, all, one));
        findings.count += std::ssize(tags);
        if (!tags.empty())
          witness[{segment, number}] = {chunk.frames, chunk.hashes,
                                        Column::Of(Type::BigInt(), std::move(tags))};
        return absl::OkStatus();
      }));
  findings.hash = all.FinishHex();
  for (auto& [address, tags] : witness)
    results.Add(WitnessOf(findings.hash), address.first, address.second, std::move(tags));
  RETURN_IF_ERROR(results.Commit());
  return findings;
}

absl::StatusOr<StoredResults::Findings> StoredResults::Check(const std::string& hash,
                                                             std::size_t sample) {
  ResultCache& results = session_.store().results;
  const CallKey witness = WitnessOf(hash);
  const bool has_witness = results.Knows(witness);
  Hasher all;
  Hasher one;
  Findings findings;
  std::mt19937_64 random{std::random_device()()};
  RETURN_IF_ERROR(ForEachChunk(
      has_witness ? witness : call_,
      [&](std::int64_t segment, std::uint32_t number, const Chunk& covered) -> absl::Status {
        ASSIGN_OR_RETURN(const ResultCache::Found now, results.Read(call_, segment, number, {}));
        if (now.damaged)
          findings.changed.push_back({segment, covered.frames.empty()
                                                   ? number * call_.frames_per_chunk
                                                   : covered.frames[0]});
        for (std::size_t i = 0; i < covered.frames.size(); ++i) {
          const Place place{segment, covered.frames[i]};
          const std::optional<std::size_t> found =
              now.chunk.Find(place.frame, covered.hashes.empty() ? 0 : covered.hashes[i], i);
          findings.missing += !found;
          if (!found) continue;
          const std::int64_t tag = AddResult(segment, now.chunk, *found, all, one);
          if (has_witness && tag != covered.values.data().ints[i])
            findings.changed.push_back(place);
          const std::size_t slot = random() % ++findings.count;  // Reservoir sampling.
          if (findings.some.size() < sample) {
            findings.some.push_back(place);
          } else if (slot < sample) {
            findings.some[slot] = place;
          }
        }
        return absl::OkStatus();
      }));
  findings.hash = all.FinishHex();
  return findings;
}

}  // namespace viva
