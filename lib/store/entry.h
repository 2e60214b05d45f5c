#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "store/catalog.h"

namespace viva {

// Anything in the catalog, in its one stored form.
struct Entry {
  std::int64_t id = 0;
  std::string kind;
  std::int64_t owner = 0;  // The id of its table, if it has one.
  std::string name;
  std::string body;  // JSON
};

// A table's entry leaves out all that belongs to it, which are entries of their own.
Entry ToEntry(const Table& table);
Entry ToEntry(const MetadataColumn& column, std::int64_t table);
Entry ToEntry(const VirtualColumn& column, std::int64_t table);
Entry ToEntry(const Video& video, std::int64_t table);
Entry ToEntry(const RowChunk& chunk, std::int64_t table);
Entry ToEntry(const HintEntry& hint, std::int64_t table);
Entry ToEntry(const IndexEntry& index, std::int64_t table);
Entry ToEntry(const IngestColumns& columns, std::int64_t table);
Entry ToEntry(const Correction& correction, std::int64_t table);
Entry ToEntry(const Retention& retention, std::int64_t table);
Entry ToEntry(const AccuracyEntry& declared);
Entry ToEntry(const FaceEntry& face);
Entry ToEntry(const FunctionEntry& function);
Entry ToEntry(const ModelEntry& model);

// What erasure needs to know of an entry of any kind. It throws if the entry is damaged.
struct EntryContent {
  std::int64_t segment = 0;  // Of a video or a correction.
  std::string transcript;    // Of a video.
  std::vector<std::string> texts;
};
EntryContent ContentOf(const Entry& entry);

// `entries` are in the order of their ids. Those of a table that is not among them are left out.
absl::StatusOr<Catalog> AssembleCatalog(const std::vector<Entry>& entries,
                                        const absl::flat_hash_map<std::int64_t, Segment>& segments);

}  // namespace viva
