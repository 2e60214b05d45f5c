#pragma once

#include <string_view>

#include "absl/status/status.h"

namespace viva {

// Notes where in the SQL text an error arose, unless a place is known already or `position` is -1.
absl::Status At(absl::Status status, int position);

// Adds the noted line of `sql` to the message, with a caret under the place.
absl::Status ShowPlace(const absl::Status& status, std::string_view sql);

}  // namespace viva
