#pragma once

#include <vector>

#include "absl/status/status.h"
#include "store/catalog_store.h"
#include "viva/options.h"

namespace viva {

// A table's metadata columns, which grow to fit the values that its videos are given.
class MetadataSchema {
 public:
  explicit MetadataSchema(const Table& table) : table_(table), columns_(table.metadata) {}

  // Sets the values on the video, where NULL takes a value away.
  absl::Status Apply(const Metadata& values, Video& video);

  // Stores the columns that are new or have widened.
  void Save(CatalogEdit& edit) const;

 private:
  absl::StatusOr<Value> Admit(const std::string& name, const Value& given);

  const Table& table_;
  std::vector<MetadataColumn> columns_;
};

}  // namespace viva
