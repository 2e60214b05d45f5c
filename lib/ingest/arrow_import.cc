#include "ingest/arrow_import.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "core/column_builder.h"
#include "core/names.h"
#include "core/status.h"
#include "core/times.h"
#include "core/values.h"
#include "functions/scalar/calendar.h"
#include "viva/expr.h"

namespace viva {
namespace {

using Kind = Type::Kind;

std::string NameOf(const ArrowSchema& schema) { return schema.name ? schema.name : ""; }

absl::StatusOr<Type> TypeFor(const ArrowSchema& schema, int depth) {
  static const std::map<std::string_view, Type> kPlain = {
      {"n", Type::Text()}, {"b", Type::Boolean()}, {"f", Type::Double()}, {"g", Type::Double()},
      {"u", Type::Text()}, {"U", Type::Text()},    {"tdD", Type::Date()}};
  const std::string_view format = schema.format;
  if (depth > kMaxNesting) return QueryError("its type nests too deeply");
  if (schema.dictionary) return TypeFor(*schema.dictionary, depth + 1);
  if (const auto plain = kPlain.find(format); plain != kPlain.end()) return plain->second;
  if (format.size() == 1 && absl::StrContains("cCsSiIlL", format)) return Type::BigInt();
  if (format.starts_with("ts")) return Type::Timestamp();
  if (format.starts_with("tD")) return Type::Interval();
  std::vector<Field> fields;
  for (const ArrowSchema* child : std::span(schema.children, schema.n_children)) {
    const absl::StatusOr<Type> type = TypeFor(*child, depth + 1);
    RETURN_IF_ERROR(depth == 0 ? Prefixed(type.status(), "column ", NameOf(*child), ": ")
                               : type.status());
    fields.push_back({NameOf(*child), *type});
  }
  if (format == "+l" || format == "+L") return Type::List(fields.at(0).type);
  if (format != "+s" || (fields.empty() && depth > 0))
    return QueryError("VIVA has no type for Arrow's format \"", format, "\"");
  // A struct with the fields of one of VIVA's own types is imported as that type.
  if (Type own = Type::Window(); depth > 0 && std::ranges::equal(fields, own.fields())) return own;
  for (const Type& own : Type::DetectionVariants()) {
    if (depth > 0 && std::ranges::equal(fields, own.fields())) return own;
  }
  return Type::Struct(std::move(fields));
}

// One array, whose rows are counted from its offset.
class Array {
 public:
  Array(const ArrowSchema& schema, const ArrowArray& array, const Type& type, absl::TimeZone zone)
      : format_(schema.format), array_(array), type_(type), zone_(zone) {
    if (schema.dictionary)
      children_.emplace_back(*schema.dictionary, *array.dictionary, type, zone);
    for (std::int64_t i = 0; i < schema.n_children; ++i)
      children_.emplace_back(*schema.children[i], *array.children[i], type.fields()[i].type, zone);
  }

  absl::StatusOr<Value> Get(std::int64_t row) const {
    row += array_.offset;
    if (format_ == "n" || (array_.buffers[0] && !Bit(0, row))) return Value();
    if (array_.dictionary) return children_[0].Get(Whole(row));
    switch (type_.kind()) {
      case Kind::kBoolean: return Bit(1, row);
      case Kind::kBigInt:
        if (format_ == "L" && Whole(row) < 0)
          return QueryError(At<std::uint64_t>(row), " does not fit in a BIGINT");
        return Whole(row);
      case Kind::kDouble: return format_ == "f" ? At<float>(row) : At<double>(row);
      case Kind::kText:
        return std::string_view(static_cast<const char*>(array_.buffers[2]) + Offset(row),
                                Offset(row + 1) - Offset(row));
      case Kind::kDate: return Checked(kEpoch + At<std::int32_t>(row));
      case Kind::kTimestamp: return Timestamp(row);
      case Kind::kInterval: return Checked(Add({}, {0, 0, absl::ToInt64Microseconds(Ticks(row))}));
      case Kind::kList: return Elements(row);
      default: return Members(row);
    }
  }

 private:
  template <typename T>
  T At(std::int64_t index) const {
    return static_cast<const T*>(array_.buffers[1])[index];
  }

  bool Bit(int buffer, std::int64_t index) const {
    return static_cast<const std::uint8_t*>(array_.buffers[buffer])[index / 8] >> index % 8 & 1;
  }

  std::int64_t Offset(std::int64_t row) const {
    return absl::ascii_isupper(format_.back()) ? At<std::int64_t>(row) : At<std::int32_t>(row);
  }

  std::int64_t Whole(std::int64_t row) const {
    switch (format_[0]) {
      case 'c': return At<std::int8_t>(row);
      case 'C': return At<std::uint8_t>(row);
      case 's': return At<std::int16_t>(row);
      case 'S': return At<std::uint16_t>(row);
      case 'i': return At<std::int32_t>(row);
      case 'I': return At<std::uint32_t>(row);
      default: return At<std::int64_t>(row);
    }
  }

  absl::Duration Ticks(std::int64_t row) const {
    const auto ticks = At<std::int64_t>(row);
    switch (format_.at(2)) {
      case 's': return absl::Seconds(ticks);
      case 'm': return absl::Milliseconds(ticks);
      case 'u': return absl::Microseconds(ticks);
      default: return absl::Nanoseconds(ticks);
    }
  }

  absl::StatusOr<Value> Timestamp(std::int64_t row) const {
    ASSIGN_OR_RETURN(const absl::Time time, Checked(absl::UnixEpoch() + Ticks(row)));
    if (!format_.ends_with(':')) return time;
    const absl::TimeZone::CivilInfo shown = absl::UTCTimeZone().At(time);
    return Resolve({shown.cs, absl::ToInt64Microseconds(shown.subsecond)}, zone_);
  }

  absl::StatusOr<Value> Elements(std::int64_t row) const {
    Value::List list;
    for (std::int64_t i = Offset(row); i < Offset(row + 1); ++i) {
      ASSIGN_OR_RETURN(list.emplace_back(), children_[0].Get(i));
    }
    return list;
  }

  absl::StatusOr<Value> Members(std::int64_t row) const {
    Value::Struct members;
    for (const Array& child : children_) {
      ASSIGN_OR_RETURN(members.values.emplace_back(), child.Get(row));
    }
    if (type_.kind() == Kind::kStruct) return members;
    // A column knows how to make one of VIVA's own types from its members.
    return Conform(Column::Repeat(type_, members, 1).Get(0), type_);
  }

  std::string_view format_;
  const ArrowArray& array_;
  const Type& type_;
  absl::TimeZone zone_;
  std::vector<Array> children_;
};

}  // namespace

ArrowReader::ArrowReader(ArrowArrayStream* stream) {
  if (stream) stream_ = std::exchange(*stream, {});
}

ArrowReader::~ArrowReader() {
  if (schema_.release) schema_.release(&schema_);
  if (stream_.release) stream_.release(&stream_);
}

absl::StatusOr<std::vector<Field>> ArrowReader::Open() {
  if (!stream_.release) return QueryError("the Arrow stream has been released already");
  RETURN_IF_ERROR(Check(stream_.get_schema(&stream_, &schema_)));
  ASSIGN_OR_RETURN(const Type row, TypeFor(schema_, 0));
  if (row.kind() != Kind::kStruct)
    return QueryError("the Arrow stream holds one column of values, and no table");
  return columns_ = {row.fields().begin(), row.fields().end()};
}

absl::StatusOr<std::optional<Batch>> ArrowReader::Next(absl::TimeZone zone) {
  ArrowArray rows{};
  RETURN_IF_ERROR(Check(stream_.get_next(&stream_, &rows)));
  if (!rows.release) return std::nullopt;
  const absl::Cleanup release = [&] { rows.release(&rows); };
  Batch batch{static_cast<std::size_t>(rows.length)};
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Array array(*schema_.children[i], *rows.children[i], columns_[i].type, zone);
    ColumnBuilder values(columns_[i].type);
    for (std::int64_t row = 0; row < rows.length; ++row) {
      const absl::StatusOr<Value> value = array.Get(rows.offset + row);
      if (!value.ok()) return Prefixed(value.status(), "column ", columns_[i].name, ": ");
      values.Append(*value);
    }
    batch.columns.push_back(std::move(values).Finish());
  }
  return batch;
}

absl::Status ArrowReader::Check(int code) {
  if (code == 0) return absl::OkStatus();
  const char* reason = stream_.get_last_error(&stream_);
  return QueryError("cannot read the Arrow stream: ",
                    reason ? reason : std::generic_category().message(code));
}

}  // namespace viva
