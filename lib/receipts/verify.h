#pragma once

#include <cstdint>
#include <string_view>

#include "engine/session.h"
#include "viva/result.h"

namespace viva {

// See Database::Verify.
absl::StatusOr<Verification> Verify(Session& session, std::string_view receipt,
                                    std::int64_t sample);

}  // namespace viva
