#include "erasure/erasure.h"

#include <algorithm>

#include "engine/result_data.h"
#include "media/live/recording.h"
#include "video/stored_images.h"

namespace viva {
namespace {

// The transcripts and stored values that the entries of all versions refer to.
struct NamedContent {
  explicit NamedContent(const std::vector<Table>& history) {
    for (const Table& table : history) {
      for (const Video& video : table.videos)
        transcripts.insert({video.transcript, video.segment.transcript});
      for (const RowChunk& chunk : table.chunks) {
        for (std::size_t field = 0; field < chunk.columns.size(); ++field)
          values.insert(
              {{chunk.columns[field].digest, field}, {chunk.columns[field].patch, field}});
      }
    }
  }

  std::set<std::string> transcripts;
  std::set<std::pair<std::string, std::size_t>> values;  // With their fields.
};

// Calls `erase` on each pending erasure, with the file's present path. This first waits for any
// backup, which may still need the bytes.
absl::Status ErasePending(Store& store, absl::FunctionRef<absl::Status()> poll,
                          absl::FunctionRef<absl::Status(const Eraser::PendingErasure&)> erase) {
  Eraser eraser(*store.file);
  ASSIGN_OR_RETURN(std::vector<Eraser::PendingErasure> all, eraser.Pending());
  if (all.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto lock, store.side_files->LockRecordings(false, poll));
  return store.file->Transact(Sqlite::Access::kWrite, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(all, eraser.Pending());
    for (Eraser::PendingErasure& pending : all) {
      RETURN_IF_ERROR(eraser.RemovePending(pending.file));
      pending.file = store.side_files->home().Locate(pending.file, pending.relative_path);
      RETURN_IF_ERROR(erase(pending));
    }
    return absl::OkStatus();
  });
}

void ForEachValueHash(const Batch& batch, bool texts_only,
                      absl::FunctionRef<void(std::int64_t)> visit) {
  Hasher hasher;
  std::string key;
  for (const Column& column : batch.columns) {
    if (texts_only && column.type() != Type::Text()) continue;
    for (std::size_t row = 0; row < column.size(); ++row, key.clear()) {
      AppendKey(column, row, key);
      visit(HashOfArguments(key, hasher));
    }
  }
}

}  // namespace

Owner OwnerOf(const Store& store) {
  const Home& home = store.side_files->home();
  return {home.database(), home.identity()};
}

void ResumeErasures(Store& store) {
  const auto erase = [&](const Eraser::PendingErasure& pending) {
    // A worker's file needs the cluster, so it waits for the next erasure.
    if (!pending.host.empty()) return Stopped();
    const absl::Status status = EraseFromFile(pending.file, pending.fragments, OwnerOf(store));
    return absl::IsPermissionDenied(status) ? absl::OkStatus() : status;
  };
  ErasePending(store, Stopped, erase).IgnoreError();
}

absl::StatusOr<Result> Erasure::Run(std::string_view change, Scrub scrub,
                                    absl::FunctionRef<absl::Status()> body, QueryReport report) {
  RETURN_IF_ERROR(store.results.Commit());
  RETURN_IF_ERROR(store.catalog.Change(change, [&](const Catalog& newest, CatalogEdit& edit) {
    catalog_ = &newest;
    edit_ = &edit;
    return Catching(kStorageError, [&] { return RunBody(body); });
  }));
  const auto erase = [&](const Eraser::PendingErasure& pending) {
    const auto& [file, relative_path, host, fragments] = pending;
    const bool is_remote = !host.empty() && session_.cluster();
    if (!host.empty() && !is_remote && !StampOf(file))
      Warn(file, " is on the worker ", host, "; delete it there");
    absl::Status status = is_remote
                              ? session_.cluster()->Erase(host, file, fragments, OwnerOf(store))
                              : EraseFromFile(file, fragments, OwnerOf(store));
    if (!absl::IsPermissionDenied(status)) return status;
    Warn(status.message());
    return absl::OkStatus();
  };
  const auto poll = [&] { return session_.monitor().Poll(); };
  RETURN_IF_ERROR(Prefixed(ErasePending(store, poll, erase),
                           "it is deleted, but its footage stays until the next erasure: "));
  if (scrub == Scrub::kWholeFile) {
    RETURN_IF_ERROR(
        Prefixed(store.file->Vacuum(),
                 "it is deleted, but the file may keep scraps of it until a PURGE succeeds: "));
  }
  ASSIGN_OR_RETURN(const bool is_log_empty, store.file->EmptyLog());
  if (!is_log_empty && scrub == Scrub::kWholeFile)
    Warn(
        "another process is reading the database, so what was erased stays in its files until the "
        "last one closes it, or a later PURGE");
  return Report(std::move(report));
}

absl::Status Erasure::RunBody(absl::FunctionRef<absl::Status()> body) {
  ASSIGN_OR_RETURN(present_, store.catalog.PresentIds());
  ASSIGN_OR_RETURN(history_, store.catalog.History());
  RETURN_IF_ERROR(body());
  ASSIGN_OR_RETURN(const std::vector<Table> left, store.catalog.History());
  const NamedContent before(history_);
  const NamedContent after(left);
  for (const auto& [digest, field] : before.values) {
    if (!after.values.contains({digest, field})) RETURN_IF_ERROR(eraser.EraseValues(digest, field));
  }
  for (const std::string& digest : before.transcripts) {
    ASSIGN_OR_RETURN(const std::int64_t erased,
                     after.transcripts.contains(digest) ? 0 : eraser.EraseTranscript(digest));
    counts.transcripts += erased;
  }
  DropIndexes();
  return absl::OkStatus();
}

// An index is a copy of cached vectors, and is built again from those that are left.
void Erasure::DropIndexes() {
  Catalog kept = *catalog_;
  for (Table& table : kept.tables) {
    const auto is_affected = [&](const Video& video) {
      return affected_segments_.contains(video.segment.id);
    };
    const auto past = std::ranges::find(history_, table.id, &Table::id);
    if (past == history_.end() || std::ranges::none_of(past->videos, is_affected)) continue;
    for (const IndexEntry& index : std::exchange(table.indexes, {}))
      counts.index_files += store.side_files->SizeOf(TableIndexes::FileOf(index.id)).has_value();
  }
  session_.indexes().KeepOnly(kept, *store.side_files);
}

absl::StatusOr<Result> Erasure::Report(QueryReport report) const {
  for (const std::string& warning : warnings_) session_.Warn(report.warnings, warning);
  std::vector<std::vector<Value>> rows = {{"videos", counts.videos},
                                          {"rows", counts.rows},
                                          {"enrolled faces", counts.faces},
                                          {"corrections", counts.corrections},
                                          {"entries of old versions", counts.old_entries},
                                          {"cached results", counts.results},
                                          {"transcripts", counts.transcripts},
                                          {"files of stored images", counts.stored_image_files},
                                          {"files of indexes", counts.index_files},
                                          {"bytes of recordings", counts.recorded_bytes},
                                          {"intermediates", counts.intermediates}};
  return MakeResult({{"what", Type::Text()}, {"erased", Type::BigInt()}}, rows, std::move(report));
}

absl::Status Erasure::Remove(std::int64_t entry) {
  if (IsPresent(entry)) edit_->Remove(entry);
  ++counts.old_entries;
  return store.catalog.Erase(entry);
}

absl::Status Erasure::Replace(const Entry& rest) {
  if (IsPresent(rest.id)) edit_->Put(rest);
  ++counts.old_entries;
  return store.catalog.Rewrite(rest);
}

absl::Status Erasure::RemoveRows(const Table& table, const std::vector<Rows>& rows) {
  std::vector<RowChunk> chunks(table.chunks.begin(), table.chunks.end());
  std::vector<std::string> bodies;  // The entries of the remaining chunks, as they were.
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    HideRows(chunks[i], rows[i]);
    if (IsPresent(chunks[i].id)) counts.rows += std::ssize(rows[i]);
    if (chunks[i].size == 0) RETURN_IF_ERROR(Remove(chunks[i].id));
    if (chunks[i].size > 0) bodies.push_back(ToEntry(table.chunks[i], table.id).body);
  }
  std::erase_if(chunks, [](const RowChunk& chunk) { return chunk.size == 0; });
  RETURN_IF_ERROR(store.rows.DropHidden(table, chunks));
  for (std::size_t i = 0; i < chunks.size(); ++i) {
    if (const Entry rest = ToEntry(chunks[i], table.id); rest.body != bodies[i])
      RETURN_IF_ERROR(Replace(rest));
  }
  return absl::OkStatus();
}

absl::Status Erasure::EraseResults(std::optional<std::int64_t> segment,
                                   absl::FunctionRef<bool(const Eraser::Origin&)> may_hold,
                                   Eraser::ResultTest test) {
  const auto note = [&](const Eraser::Origin& origin, const Chunk& chunk, std::size_t i) {
    const bool goes = test(origin, chunk, i);
    if (goes) affected_segments_.insert(origin.segment);
    return goes;
  };
  ASSIGN_OR_RETURN(const std::int64_t erased, eraser.EraseResults(segment, may_hold, note));
  counts.results += erased;
  return absl::OkStatus();
}

// Only a hash tells what a result was made from. A result of a lost text is always erased. So
// is one for a row without a frame, unless it is provably of a single value that remains.
absl::Status Erasure::EraseResultsOfValues(const Table& table, const std::vector<Batch>& lost,
                                           ReadRest read_rest) {
  absl::flat_hash_set<std::int64_t> lost_texts;
  for (const Batch& batch : lost)
    ForEachValueHash(batch, true, [&](std::int64_t hash) { lost_texts.insert(hash); });
  ASSIGN_OR_RETURN(const std::set<std::int64_t> calls, eraser.CallsOver(table.name));
  absl::flat_hash_set<std::int64_t> to_erase;
  const auto is_suspect = [&](const Eraser::Origin& origin, const Chunk& chunk, std::size_t i) {
    return !chunk.hashes.empty() && (lost_texts.contains(chunk.hashes[i]) ||
                                     (origin.segment == 0 && calls.contains(origin.call)));
  };
  const auto any = [](const Eraser::Origin&) { return true; };
  const auto note = [&](const Eraser::Origin& origin, const Chunk& chunk, std::size_t i) {
    if (is_suspect(origin, chunk, i)) to_erase.insert(chunk.hashes[i]);
    return false;
  };
  RETURN_IF_ERROR(EraseResults({}, any, note));
  if (to_erase.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(read_rest([&](const Batch& batch) {
    ForEachValueHash(batch, false, [&](std::int64_t hash) { to_erase.erase(hash); });
  }));
  return EraseResults({}, any,
                      [&](const Eraser::Origin& origin, const Chunk& chunk, std::size_t i) {
                        return is_suspect(origin, chunk, i) && to_erase.contains(chunk.hashes[i]);
                      });
}

absl::Status Erasure::EraseSegment(const Segment& segment) {
  RETURN_IF_ERROR(EraseStoredImages(segment));
  RETURN_IF_ERROR(EraseIntermediates(segment));
  affected_segments_.insert(segment.id);
  ASSIGN_OR_RETURN(const std::int64_t results, eraser.EraseSegment(segment.id));
  counts.results += results;
  return absl::OkStatus();
}

absl::Status Erasure::EraseIntermediates(const Segment& segment, const std::vector<bool>* frames) {
  const auto is_erased = [&](std::size_t frame) {
    return !frames || (frame < frames->size() && (*frames)[frame]);
  };
  ASSIGN_OR_RETURN(const std::int64_t erased, store.intermediates.Erase(segment, is_erased));
  counts.intermediates += erased;
  return absl::OkStatus();
}

// A file holds all of a video's images with the same edits, so they go together.
absl::Status Erasure::EraseStoredImages(const Segment& segment) {
  const std::string ending = StoredImageFile("", segment).substr(StoredImagePrefix("").size());
  store.side_files->Remove([&](std::string_view file) {
    counts.stored_image_files += file.ends_with(ending);
    return file.ends_with(ending);
  });
  const auto is_place = [](const Eraser::Origin& origin) {
    return origin.function == kStoredImage;
  };
  return eraser.EraseResults(segment.id, is_place, [](const auto&...) { return true; }).status();
}

}  // namespace viva
