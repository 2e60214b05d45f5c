#include "database/erasure.h"

#include "database/result_data.h"
#include "exec/stored_images.h"

namespace viva {

using Age = CatalogStore::Age;

absl::StatusOr<Result> Erasure::Run(absl::FunctionRef<absl::Status()> body, QueryReport report) {
  Store& store = *session_.store;
  RETURN_IF_ERROR(store.results.Commit());
  RETURN_IF_ERROR(store.file->Transact(Sqlite::Access::kDurableWrite,
                                       [&] { return Catching(kStorageError, body); }));
  if (counts.results > 0) {
    // An index is a copy of cached vectors, and is built again from those that are left.
    ASSIGN_OR_RETURN(const auto catalog, store.catalog.Newest());
    for (const Table& table : catalog->tables) {
      for (const IndexEntry& index : table.indexes)
        counts.index_files += store.side_files->SizeOf(TableIndexes::FileOf(index.id)).has_value();
    }
    session_.indexes.KeepOnly({}, *store.side_files);
  }
  const absl::StatusOr<bool> is_scrubbed = eraser.Scrub();
  RETURN_IF_ERROR(
      Prefixed(is_scrubbed.status(),
               "it is deleted, but the file's free pages still hold it until a PURGE succeeds: "));
  if (!*is_scrubbed)
    Warn(
        "another process is reading the database, so what was erased stays in its files until the "
        "last one closes it, or a later PURGE");
  return Report(std::move(report));
}

absl::StatusOr<Result> Erasure::Report(QueryReport report) const {
  for (const std::string& warning : warnings_)
    session_.Log(LogLevel::kWarning, report.warnings.emplace_back(warning));
  std::vector<std::vector<Value>> rows = {{"videos", counts.videos},
                                          {"rows", counts.rows},
                                          {"enrolled faces", counts.faces},
                                          {"corrections", counts.corrections},
                                          {"entries of old versions", counts.old_entries},
                                          {"cached results", counts.results},
                                          {"transcripts", counts.transcripts},
                                          {"files of stored images", counts.stored_image_files},
                                          {"files of indexes", counts.index_files},
                                          {"bytes of recordings", counts.recorded_bytes}};
  return MakeResult({{"what", Type::Text()}, {"erased", Type::BigInt()}}, rows, std::move(report));
}

absl::Status Erasure::ErasePast(absl::FunctionRef<bool(const Entry&, const EntryContent&)> test) {
  ASSIGN_OR_RETURN(const std::vector<Entry> past, session_.store->catalog.Entries(Age::kPast));
  std::set<std::string> chunks;
  std::set<std::string> transcripts;
  for (const Entry& entry : past) {
    const EntryContent content = ContentOf(entry);
    if (!test(entry, content)) continue;
    RETURN_IF_ERROR(session_.store->catalog.Erase(entry));
    ++counts.old_entries;
    if (entry.kind == "rows") chunks.insert(entry.name);
    transcripts.insert(content.transcript);
  }
  ASSIGN_OR_RETURN(const std::set<std::string> named, Named());
  for (const std::string& digest : chunks) {
    if (!named.contains(digest)) RETURN_IF_ERROR(eraser.EraseRows(digest));
  }
  return EraseTranscripts(transcripts);
}

absl::Status Erasure::EraseTranscripts(const std::set<std::string>& digests) {
  ASSIGN_OR_RETURN(const std::set<std::string> named, Named());
  for (const std::string& digest : digests) {
    ASSIGN_OR_RETURN(const std::int64_t erased,
                     named.contains(digest) ? 0 : eraser.EraseTranscript(digest));
    counts.transcripts += erased;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<std::string>> Erasure::Named() {
  std::set<std::string> digests;
  for (const Age age : {Age::kPresent, Age::kPast}) {
    ASSIGN_OR_RETURN(const std::vector<Entry> entries, session_.store->catalog.Entries(age));
    for (const Entry& entry : entries)
      digests.insert(entry.kind == "rows" ? entry.name : ContentOf(entry).transcript);
  }
  return digests;
}

// A file holds all of a video's images with the same edits, so they go together.
absl::Status Erasure::EraseStoredImages(const std::set<std::int64_t>& segments) {
  Store& store = *session_.store;
  ASSIGN_OR_RETURN(const auto all, store.segments.All());
  std::set<std::string> endings;
  for (const std::int64_t segment : segments) {
    if (all.contains(segment))
      endings.insert(StoredImageFile("", all.at(segment)).substr(StoredImagePrefix("").size()));
  }
  store.side_files->Remove([&](std::string_view file) {
    const bool goes = endings.contains(std::string(file.substr(file.rfind('-') + 1)));
    counts.stored_image_files += goes;
    return goes;
  });
  const auto is_place = [&](const Eraser::Origin& origin) {
    return origin.function == kStoredImage && segments.contains(origin.segment);
  };
  return eraser.EraseResults(is_place, [](const auto&...) { return true; }).status();
}

}  // namespace viva
