#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/session.h"
#include "sql/syntax.h"
#include "viva/result.h"

// CREATE MODEL ... WITH (calibrate => 'table'): an int8 model whose ranges suit the user's footage.

namespace viva {

// Removes `calibrate` from the options of CREATE MODEL, and returns the table that it names.
absl::StatusOr<std::optional<Name>> TakeCalibrationTable(std::vector<Expr>& options);

// Writes the model's int8 form into the user's cache, but does not enter it in the catalog.
// `report` gets one row, of its agreement with fp32 on other frames than those that it was
// calibrated on.
absl::StatusOr<ModelEntry> CalibrateModel(Session& session, const std::string& name,
                                          ModelSource source, const Name& table_name,
                                          std::optional<Result>& report);

}  // namespace viva
