#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "viva/type.h"
#include "viva/value.h"

namespace viva {

// Positions in a column or a batch.
using Rows = std::vector<std::uint32_t>;

// Sorts a sequence, and removes its repeats.
void SortDistinct(auto& values) {
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
}

// The rows from `begin` up to `end`.
Rows RowRange(std::size_t begin, std::size_t end);

// The number of flags that are 1, and their positions. All other flags must be 0.
std::size_t CountSet(std::span<const std::uint8_t> flags);
Rows RowsWhere(std::span<const std::uint8_t> flags);

// How a type is held in memory. Dates, timestamps and images are integers (see values.h).
enum class Layout : std::uint8_t { kBool, kInt, kDouble, kText, kList, kStruct };
Layout LayoutOf(const Type& type);

// The texts that a TEXT column's codes stand for. Never empty, and entries may repeat.
using Dictionary = std::vector<std::string>;

// Which fields of a detection are read or held: the label, the score too, or all.
enum class Detail : std::uint8_t { kLabel, kScore, kAll };

// A run of values of one type. Immutable and cheap to copy.
//
// A column or a field that the plan never reads may be pruned: it has a size, but no values.
class Column {
 public:
  // Only the members of the type's layout are filled. A NULL row holds some harmless value there.
  struct Data {
    Type type;
    std::size_t size = 0;
    std::vector<std::uint8_t> valid;  // Empty if no row is NULL.
    std::vector<std::uint8_t> bools;
    std::vector<std::int64_t> ints;
    std::vector<double> doubles;
    std::vector<std::uint32_t> codes;
    std::shared_ptr<const Dictionary> dictionary;
    std::vector<std::uint32_t> offsets;  // A list's rows in children[0]; size + 1 of them, from 0.
    std::vector<Column> children;
  };

  // An empty column.
  Column();
  explicit Column(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

  // The values must conform to the type (see Conform).
  static Column Of(const Type& type, std::span<const Value> values);
  static Column Repeat(const Type& type, const Value& value, std::size_t size);
  // Columns without NULLs.
  static Column Of(const Type& type, std::vector<std::int64_t> ints);
  static Column Of(std::vector<double> doubles);
  static Column Struct(const Type& type, std::vector<Column> fields);

  const Data& data() const { return *data_; }
  const Type& type() const { return data_->type; }
  std::size_t size() const { return data_->size; }
  bool has_nulls() const { return !data_->valid.empty(); }
  bool IsNull(std::size_t row) const { return has_nulls() && !data_->valid[row]; }
  // Requires a BOOLEAN column. NULL is not true.
  bool IsTrue(std::size_t row) const { return !IsNull(row) && data_->bools[row]; }
  // IsTrue for each row.
  std::vector<std::uint8_t> Truths() const;
  std::string_view Text(std::size_t row) const { return (*data_->dictionary)[data_->codes[row]]; }
  const Column& child(std::size_t index) const { return data_->children[index]; }

  Interval IntervalAt(std::size_t row) const;
  AudioRef AudioAt(std::size_t row) const;

  Value Get(std::size_t row) const;
  // An estimate of the memory that the column holds.
  std::size_t Bytes() const;

  Column Take(std::span<const std::uint32_t> rows) const;
  Column Slice(std::size_t begin, std::size_t end) const;
  // A column of `size` rows, with this one's at `places` and NULL elsewhere.
  Column Spread(std::span<const std::uint32_t> places, std::size_t size) const;
  // Repeats a column of one row, and returns any other as it is.
  Column Broadcast(std::size_t size) const;

 private:
  std::shared_ptr<const Data> data_;
};

// For each element of a column of lists, the row that it belongs to.
Rows ParentsOf(const Column& lists);

// The elements of all lists, at any depth, in the rows from `begin` up to `end`.
std::size_t ElementsIn(const Column& column, std::size_t begin, std::size_t end);

// Orders two values of one type as ORDER BY does: NaN after all numbers, and NULL last.
int Compare(const Column& a, std::size_t row_a, const Column& b, std::size_t row_b);

// Appends bytes that are equal exactly when values of this type are. The cache hashes them, so they
// are part of the file format.
void AppendKey(const Column& column, std::size_t row, std::string& key);

}  // namespace viva
