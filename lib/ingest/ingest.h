#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/session.h"
#include "viva/result.h"

namespace viva {

// See Database::Ingest. With `were_just_recorded`, as for a stream, a file that does not say when
// it was recorded is taken to end when it was last written.
absl::StatusOr<IngestReport> IngestFiles(Session& session, std::string_view table_name,
                                         const std::vector<std::string>& sources,
                                         const IngestOptions& options, bool were_just_recorded);
absl::StatusOr<IngestReport> IngestFrames(Session& session, std::string_view table_name,
                                          std::string_view name,
                                          const std::shared_ptr<const FrameSource>& frames,
                                          const IngestOptions& options);

// Creates the table and the metadata columns that an ingest would, if they are missing.
absl::Status PrepareTable(Session& session, std::string_view table, const IngestOptions& options);

}  // namespace viva
