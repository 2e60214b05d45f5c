#pragma once

#include <span>
#include <string_view>

#include "database/engine.h"
#include "viva/photo.h"
#include "viva/result.h"

// The people whom face_detection names; viva/database.h has the contracts.

namespace viva {

absl::Status EnrollFace(Session& session, std::string_view name, std::span<const Photo> photos);
absl::StatusOr<Result> ShowFaces(Session& session);

}  // namespace viva
