#include "core/column.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <numeric>

#include "core/bytes.h"
#include "core/column_builder.h"
#include "core/detection.h"
#include "core/times.h"
#include "core/values.h"
#include "core/vectorized.h"

namespace viva {
namespace {

using Kind = Type::Kind;

template <typename T>
std::vector<T> Gather(const std::vector<T>& from, std::span<const std::uint32_t> rows) {
  if (from.empty()) return {};
  std::vector<T> picked(rows.size());
  std::ranges::transform(rows, picked.begin(),
                         [values = from.data()](std::uint32_t row) { return values[row]; });
  return picked;
}

// The elements of these rows of a list column. Fills in the offsets that they will have.
Rows ElementsOfRows(std::span<const std::uint32_t> offsets, std::span<const std::uint32_t> rows,
                    std::span<std::uint32_t> new_offsets) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i)
    new_offsets[i + 1] = count += offsets[rows[i] + 1] - offsets[rows[i]];
  // Most lists are short, and writing too many for each spares a branch that is often mispredicted.
  constexpr std::uint32_t kAtOnce = 8;
  Rows elements(count + kAtOnce);
  std::uint32_t* next = elements.data();
  for (const std::uint32_t row : rows) {
    const std::uint32_t first = offsets[row];
    const std::uint32_t length = offsets[row + 1] - first;
    for (std::uint32_t i = 0; i < kAtOnce; ++i) next[i] = first + i;
    for (std::uint32_t i = kAtOnce; i < length; ++i) next[i] = first + i;
    next += length;
  }
  elements.resize(count);
  return elements;
}

template <typename T>
int Order(const T& a, const T& b) {
  return static_cast<int>(b < a) - static_cast<int>(a < b);
}

}  // namespace

VIVA_VECTORIZED Rows RowRange(std::size_t begin, std::size_t end) {
  Rows rows(end - begin);
  std::iota(rows.begin(), rows.end(), static_cast<std::uint32_t>(begin));
  return rows;
}

std::size_t CountSet(std::span<const std::uint8_t> flags) {
  // Sums blocks whose total fits in a byte, since bytes vectorize sixteen at a time.
  constexpr std::size_t kBlock = 240;
  std::size_t count = 0;
  for (; flags.size() >= kBlock; flags = flags.subspan(kBlock)) {
    std::uint8_t sum = 0;
    for (const std::uint8_t flag : flags.first<kBlock>()) sum += flag;
    count += sum;
  }
  return std::accumulate(flags.begin(), flags.end(), count);
}

Rows RowsWhere(std::span<const std::uint8_t> flags) {
  Rows rows(CountSet(flags) + 1);
  // The loop does not branch on single flags, since such a branch is often mispredicted.
  std::uint32_t* next = rows.data();
  for (std::uint32_t begin = 0; begin < flags.size(); begin += 8) {
    std::uint64_t eight = 1;
    if (begin + 8 <= flags.size()) std::memcpy(&eight, &flags[begin], 8);
    if (eight == 0) continue;
    for (std::uint32_t row = begin; row < std::min<std::size_t>(begin + 8, flags.size()); ++row) {
      *next = row;
      next += flags[row];
    }
  }
  rows.pop_back();
  return rows;
}

Layout LayoutOf(const Type& type) {
  if (type.is_list()) return Layout::kList;
  if (!type.fields().empty()) return Layout::kStruct;
  switch (type.kind()) {
    case Kind::kNull:
    case Kind::kBoolean: return Layout::kBool;
    case Kind::kDouble: return Layout::kDouble;
    case Kind::kText: return Layout::kText;
    default: return Layout::kInt;
  }
}

Column::Column() {
  static const auto kEmpty = std::make_shared<const Data>();
  data_ = kEmpty;
}

Column Column::Of(const Type& type, std::span<const Value> values) {
  ColumnBuilder builder(type);
  for (const Value& value : values) builder.Append(value);
  return std::move(builder).Finish();
}

Column Column::Repeat(const Type& type, const Value& value, std::size_t size) {
  return Of(type, std::span(&value, 1)).Broadcast(size);
}

Column Column::Of(const Type& type, std::vector<std::int64_t> ints) {
  return Column({.type = type, .size = ints.size(), .ints = std::move(ints)});
}

Column Column::Of(std::vector<double> doubles) {
  return Column({.type = Type::Double(), .size = doubles.size(), .doubles = std::move(doubles)});
}

Column Column::Struct(const Type& type, std::vector<Column> fields) {
  return Column({.type = type, .size = fields.front().size(), .children = std::move(fields)});
}

std::vector<std::uint8_t> Column::Truths() const {
  std::vector<std::uint8_t> truths = data_->bools;
  if (has_nulls())
    std::transform(truths.begin(), truths.end(), data_->valid.begin(), truths.begin(),
                   std::bit_and());
  return truths;
}

Interval Column::IntervalAt(std::size_t row) const {
  return {child(0).data().ints[row], child(1).data().ints[row], child(2).data().ints[row]};
}

AudioRef Column::AudioAt(std::size_t row) const {
  return {child(0).data().ints[row], child(1).data().ints[row], child(2).data().ints[row]};
}

std::size_t Column::Bytes() const {
  const Data& data = *data_;
  std::size_t bytes = data.valid.size() + data.bools.size() +
                      8 * (data.ints.size() + data.doubles.size()) +
                      4 * (data.codes.size() + data.offsets.size());
  // A dictionary that is longer than the column is shared with others.
  for (std::size_t i = 0; data.dictionary && i < std::min(data.dictionary->size(), data.size);
       ++i) {
    bytes += sizeof(std::string) +
             (data.dictionary->size() > data.size ? Text(i) : (*data.dictionary)[i]).size();
  }
  for (const Column& child : data.children) bytes += child.Bytes();
  return bytes;
}

Value Column::Get(std::size_t row) const {
  if (IsNull(row)) return {};
  const Data& data = *data_;
  const auto number = [row](const Column& parent, std::size_t field) {
    return parent.child(field).data().doubles[row];
  };
  switch (type().kind()) {
    case Kind::kNull: return {};
    case Kind::kBoolean: return data.bools[row] != 0;
    case Kind::kBigInt: return data.ints[row];
    case Kind::kDouble: return data.doubles[row];
    case Kind::kText: return Text(row);
    case Kind::kDate: return kEpoch + data.ints[row];
    case Kind::kTimestamp: return absl::FromUnixMicros(data.ints[row]);
    case Kind::kInterval: return IntervalAt(row);
    case Kind::kImage: {
      if (data.children.empty()) return FromHandle(data.ints[row]);
      FrameRef frame = FromHandle(child(0).data().ints[row]);
      frame.edits = child(1).Text(row);
      return frame;
    }
    case Kind::kAudio: return AudioAt(row);
    case Kind::kWindow:
      return Window{std::string(child(0).Text(row)), number(*this, 1), number(*this, 2)};
    case Kind::kDetection: {
      const Column& box = child(kBoxField);
      Detection found{std::string(child(kLabelField).Text(row)),
                      number(*this, kScoreField),
                      {number(box, 0), number(box, 1), number(box, 2), number(box, 3)}};
      for (std::size_t i = kFirstOptionalField; i < data.children.size(); ++i)
        DeclarationOf(type().fields()[i]).set(found, child(i).Get(row));
      return found;
    }
    case Kind::kVector: {
      const auto first = child(0).data().doubles.begin();
      return Value::Vector(first + data.offsets[row], first + data.offsets[row + 1]);
    }
    case Kind::kList: {
      Value::List list;
      for (auto i = data.offsets[row]; i < data.offsets[row + 1]; ++i)
        list.push_back(child(0).Get(i));
      return list;
    }
    case Kind::kStruct: break;
  }
  Value::Struct members;
  for (std::size_t i = 0; i < data.children.size(); ++i) {
    members.names.push_back(type().fields()[i].name);
    members.values.push_back(child(i).Get(row));
  }
  return members;
}

Column Column::Take(std::span<const std::uint32_t> rows) const {
  const Data& from = *data_;
  Data taken{.type = from.type,
             .size = rows.size(),
             .valid = Gather(from.valid, rows),
             .bools = Gather(from.bools, rows),
             .ints = Gather(from.ints, rows),
             .doubles = Gather(from.doubles, rows),
             .codes = Gather(from.codes, rows),
             .dictionary = from.dictionary};
  Rows elements;
  if (from.type.is_list()) {
    taken.offsets.resize(rows.size() + 1);
    elements = ElementsOfRows(from.offsets, rows, taken.offsets);
    rows = elements;
  }
  for (const Column& child : from.children) taken.children.push_back(child.Take(rows));
  return Column(std::move(taken));
}

Column Column::Slice(std::size_t begin, std::size_t end) const {
  return begin == 0 && end == size() ? *this : Take(RowRange(begin, end));
}

Column Column::Spread(std::span<const std::uint32_t> places, std::size_t size) const {
  ColumnBuilder with_null(type());
  with_null.Append(*this);
  with_null.Append(Value());
  Rows sources(size, this->size());
  for (std::uint32_t i = 0; i < places.size(); ++i) sources[places[i]] = i;
  return std::move(with_null).Finish().Take(sources);
}

Column Column::Broadcast(std::size_t size) const {
  return size == 1 || this->size() != 1 ? *this : Take(Rows(size, 0));
}

Rows ParentsOf(const Column& lists) {
  Rows parents;
  for (std::uint32_t row = 0; row < lists.size(); ++row)
    parents.resize(lists.data().offsets[row + 1], row);
  return parents;
}

std::size_t ElementsIn(const Column& column, std::size_t begin, std::size_t end) {
  const Column::Data& data = column.data();
  if (!data.offsets.empty()) {
    const std::size_t first = data.offsets[begin];
    const std::size_t last = data.offsets[end];
    return last - first + ElementsIn(column.child(0), first, last);
  }
  std::size_t count = 0;
  for (const Column& field : data.children) count += ElementsIn(field, begin, end);
  return count;
}

int Compare(const Column& a, std::size_t row_a, const Column& b, std::size_t row_b) {
  if (a.IsNull(row_a) || b.IsNull(row_b)) return Order(a.IsNull(row_a), b.IsNull(row_b));
  const Column::Data& x = a.data();
  const Column::Data& y = b.data();
  switch (LayoutOf(a.type())) {
    case Layout::kBool: return Order(x.bools[row_a], y.bools[row_b]);
    case Layout::kInt: return Order(x.ints[row_a], y.ints[row_b]);
    case Layout::kText: return a.Text(row_a).compare(b.Text(row_b));
    case Layout::kDouble: {
      const double p = x.doubles[row_a];
      const double q = y.doubles[row_b];
      return std::isunordered(p, q) ? Order(std::isnan(p), std::isnan(q)) : Order(p, q);
    }
    case Layout::kList: {
      auto i = x.offsets[row_a];
      auto j = y.offsets[row_b];
      for (; i < x.offsets[row_a + 1] && j < y.offsets[row_b + 1]; ++i, ++j) {
        if (const int order = Compare(a.child(0), i, b.child(0), j)) return order;
      }
      return Order(x.offsets[row_a + 1] - i, y.offsets[row_b + 1] - j);
    }
    case Layout::kStruct: break;
  }
  if (a.type().kind() == Kind::kInterval)
    return Order(MicrosecondsIn(a.IntervalAt(row_a)), MicrosecondsIn(b.IntervalAt(row_b)));
  for (std::size_t i = 0; i < x.children.size(); ++i) {
    if (const int order = Compare(a.child(i), row_a, b.child(i), row_b)) return order;
  }
  return 0;
}

void AppendKey(const Column& column, std::size_t row, std::string& key) {
  Put<std::uint8_t>(key, !column.IsNull(row));
  if (column.IsNull(row)) return;
  const Column::Data& data = column.data();
  switch (LayoutOf(column.type())) {
    case Layout::kBool: Put(key, data.bools[row]); break;
    case Layout::kInt: Put(key, data.ints[row]); break;
    case Layout::kText: PutText(key, column.Text(row)); break;
    case Layout::kDouble: {
      // All NaNs get one key, and so do both zeros: adding 0.0 turns -0.0 into 0.0.
      const double number = data.doubles[row];
      Put(key, std::isnan(number) ? std::numeric_limits<double>::quiet_NaN() : number + 0.0);
      break;
    }
    case Layout::kList:
      Put(key, data.offsets[row + 1] - data.offsets[row]);
      for (auto i = data.offsets[row]; i < data.offsets[row + 1]; ++i) {
        AppendKey(column.child(0), i, key);
      }
      break;
    case Layout::kStruct:
      if (column.type().kind() == Kind::kInterval)
        return Put(key, MicrosecondsIn(column.IntervalAt(row)));
      for (const Column& child : data.children) AppendKey(child, row, key);
      break;
  }
}

}  // namespace viva
