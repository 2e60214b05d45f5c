#pragma once

#include <cstddef>
#include <span>

#include "core/batch.h"
#include "plan/plan.h"

namespace viva {

// Negative if row `a` sorts before row `b`, and 0 if they tie.
int CompareRows(const Batch& batch, std::span<const step::Sort::Key> keys, std::size_t a,
                std::size_t b);

// The first `count` rows in that order. Ties keep their places.
Rows SortedRows(const Batch& batch, std::span<const step::Sort::Key> keys, std::size_t count);

}  // namespace viva
