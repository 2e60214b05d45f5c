#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "core/batch.h"
#include "store/store.h"
#include "viva/result.h"

namespace viva {

struct internal::ResultData {
  std::vector<Field> columns;
  std::vector<Batch> batches;  // None is empty.
  Stats stats;
  std::vector<std::string> warnings;
  // For images. Once the store has closed, their videos are indexed again.
  std::shared_ptr<const Catalog> catalog;
  std::weak_ptr<Store> store;

  std::vector<std::size_t> ends;  // Of each batch; MakeResult fills it.
};

Result MakeResult(internal::ResultData data);

// For a statement that only describes. Each row needs a conforming value for each column.
Result MakeResult(std::vector<Field> columns, const std::vector<std::vector<Value>>& rows);

// In arrow_export.cc.
void ExportStream(std::shared_ptr<const internal::ResultData> data, ArrowArrayStream* stream);

}  // namespace viva
