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

}  // namespace viva
