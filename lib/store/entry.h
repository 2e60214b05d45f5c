#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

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

// The entry's name, and every text in its body. Throws if the entry is damaged.
std::vector<std::string> TextsOf(const Entry& entry);

// Gives a video, which has only its segment's id, what its entry does not hold.
using VideoResolver = std::function<absl::Status(Video& video)>;

// `entries` are in the order of their ids, which are higher than any in the catalog. Those of a
// table that it does not have are left out.
absl::Status AddEntries(const std::vector<Entry>& entries, const VideoResolver& resolve,
                        Catalog& catalog);
// Reads only the entries' ids, kinds and owners.
void RemoveEntries(const std::vector<Entry>& entries, Catalog& catalog);

// A catalog of these entries alone.
absl::StatusOr<Catalog> AssembleCatalog(const std::vector<Entry>& entries,
                                        const VideoResolver& resolve = {});

}  // namespace viva
