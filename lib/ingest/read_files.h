#pragma once

#include <string>
#include <vector>

#include "engine/session.h"
#include "ingest/file_identifier.h"
#include "ingest/ingested_file.h"

// The steps of an ingest that come before it changes the catalog. `table` is null if it is new.

namespace viva {

// The files that the sources name, each once. A source that cannot be listed is a file that failed.
std::vector<IngestedFile> ListFiles(const std::vector<std::string>& sources, Files& all,
                                    std::vector<IngestReport::Failure>& skipped);

// Sets the `video` and the `name` of each file. It reads the files in parallel.
void ReadFiles(Session& session, const Table* table, FileIdentifier& identifier,
               const IngestOptions& options, std::vector<IngestedFile>& files);

// Puts the further cameras of each file behind it, as a.mp4#2 and so on. They have the first one's
// metadata and subtitle file.
void AddOtherTracks(const Table* table, std::vector<IngestedFile>& files);

}  // namespace viva
