#pragma once

#include "database/engine.h"
#include "sql/statement.h"
#include "viva/result.h"

// The statements about corrections.

namespace viva {

absl::StatusOr<Result> Correct(Session& session, const statement::Correct& correct);
absl::Status DropCorrection(Session& session, const statement::DropCorrection& drop);
absl::StatusOr<Result> ShowCorrections(Session& session);

}  // namespace viva
