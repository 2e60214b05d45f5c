#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "database/engine.h"
#include "viva/result.h"

namespace viva {

// See Database::Ingest.
absl::StatusOr<IngestReport> Ingest(Session& session, std::string_view table,
                                    const std::vector<std::string>& sources,
                                    const IngestOptions& options);

absl::StatusOr<IngestReport> Ingest(Session& session, std::string_view table, std::string_view name,
                                    const std::shared_ptr<const FrameSource>& frames,
                                    const IngestOptions& options);

// For a stream. A file that does not say when it was recorded is taken to end when it was written.
absl::StatusOr<IngestReport> IngestArrivals(Session& session, std::string_view table,
                                            const std::vector<std::string>& files,
                                            const IngestOptions& options);
// Makes sure of the table and the metadata columns that an ingest would.
absl::Status PrepareTable(Session& session, std::string_view table, const IngestOptions& options);

}  // namespace viva
