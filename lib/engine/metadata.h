#pragma once

#include <vector>

#include "absl/status/status.h"
#include "store/catalog_store.h"
#include "viva/options.h"

namespace viva {

// A table's metadata columns, which grow to fit the values that its videos are given.
class MetadataSchema {
 public:
  MetadataSchema(const Table& table, absl::TimeZone zone)
      : table_(table), zone_(zone), columns_(table.metadata) {}

  // Sets the values on the video. NULL removes a value.
  absl::Status Apply(const Metadata& values, Video& video);

  // Adds the column, or widens it so that it can hold the type.
  absl::Status Declare(const std::string& name, const Type& type);

  // Stores the columns that are new or have widened.
  void Save(CatalogEdit& edit) const;

 private:
  absl::StatusOr<Value> Admit(const std::string& name, const Value& given);

  const Table& table_;
  absl::TimeZone zone_;
  std::vector<MetadataColumn> columns_;
};

}  // namespace viva
