#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/column.h"

namespace viva {

// Makes a Column out of values and of slices of other columns.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const Type& type);

  // The value must conform to the type (see Conform).
  void Append(const Value& value);
  // The column must have the builder's type.
  void Append(const Column& column, std::size_t begin, std::size_t end);
  void Append(const Column& column) { Append(column, 0, column.size()); }

  std::size_t size() const { return data_.size; }

  Column Finish() &&;

 private:
  void AppendNull();
  void AppendFields(const std::vector<Value>& fields);
  std::uint32_t CodeOf(std::string_view text);

  Column::Data data_;
  std::vector<ColumnBuilder> children_;
  Dictionary dictionary_;
  absl::flat_hash_map<std::string, std::uint32_t> code_of_;
};

}  // namespace viva
