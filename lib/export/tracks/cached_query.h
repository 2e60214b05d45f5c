#pragma once

#include <span>

#include "absl/functional/function_ref.h"
#include "engine/result_data.h"

namespace viva {

using RowReader =
    absl::FunctionRef<void(std::span<const Field> columns, const Batch& batch, std::size_t row)>;

// Runs another query on the catalog that the result's query read, with its settings and its time
// zone. It fails where it would have to call a function, so it never runs a model.
absl::Status RunFromCache(Session& session, const internal::ResultData& data, QueryNode query,
                          RowReader read);

}  // namespace viva
