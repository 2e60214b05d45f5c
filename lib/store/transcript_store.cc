#include "store/transcript_store.h"

#include "core/digest.h"
#include "core/packing.h"
#include "core/status.h"

namespace viva {
namespace {

absl::StatusOr<std::string> Stored(Sqlite& db, const std::string& digest) {
  return db.Bytes("SELECT cues FROM transcripts WHERE digest = ?", {digest});
}

}  // namespace

absl::StatusOr<std::string> TranscriptStore::Put(const Cues& cues) {
  if (cues.empty()) return "";
  std::string packed;
  PutColumn(Column::Repeat(CuesType(), ToValue(cues), 1), packed);
  std::string digest = Hasher().Add(packed).FinishHex();
  ASSIGN_OR_RETURN(const std::string before, Stored(db_, digest));
  if (before == packed) return digest;
  RETURN_IF_ERROR(
      db_.Write("INSERT OR REPLACE INTO transcripts VALUES (?, ?)", {digest, Blob{packed}}));
  return digest;
}

absl::StatusOr<Cues> TranscriptStore::Read(const Video& video) const {
  ASSIGN_OR_RETURN(const std::string packed, Stored(db_, video.transcript));
  ByteReader in(packed);
  const Column cues = GetColumn(in, CuesType());
  if (in.ok() && cues.size() == 1) return CuesAt(cues, 0);
  return StorageError(db_.name(), " is damaged: the transcript of ", video.source,
                      " cannot be read. Ingest the video again");
}

}  // namespace viva
