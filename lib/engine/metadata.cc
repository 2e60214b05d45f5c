#include "engine/metadata.h"

#include "core/status.h"
#include "core/values.h"
#include "plan/columns.h"

namespace viva {

absl::Status MetadataSchema::Apply(const Metadata& values, Video& video) {
  for (const auto& [name, given] : values) {
    const absl::StatusOr<Value> value = Admit(name, given);
    RETURN_IF_ERROR(Prefixed(value.status(), "metadata ", name, " of ", video.source, ": "));
    video.metadata.erase(name);
    if (!value->is_null()) video.metadata[FindNamed(columns_, name)->name] = *value;
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> MetadataSchema::Admit(const std::string& name, const Value& given) {
  ASSIGN_OR_RETURN(Type type, TypeOf(given));
  if (absl::EqualsIgnoreCase(name, kRecordedAt)) type = Type::Timestamp();
  RETURN_IF_ERROR(Declare(name, type));
  if (given.is_null()) return given;
  if (given.Is<std::string>()) {
    if (!IsUtf8(given.As<std::string>())) return QueryError("it is not UTF-8 text");
    return ParseValue(given.As<std::string>(), type, zone_);
  }
  // Metadata is stored as text, so this returns the value as it will read back.
  ASSIGN_OR_RETURN(const Value value, Conform(given, type, zone_));
  return ParseValue(value.ToString(), type);
}

absl::Status MetadataSchema::Declare(const std::string& name, const Type& type) {
  RETURN_IF_ERROR(CheckName("metadata column", name));
  if (IsBuiltinFrameColumn(name) || IsBuiltinVideoColumn(name) || FindNamed(table_.columns, name)) {
    return QueryError("a built-in or virtual column has that name");
  }
  if (type != Type() && !IsScalar(type))
    return QueryError("it must be a scalar, not ", type.ToString());
  if (absl::EqualsIgnoreCase(name, kRecordedAt) && type != Type::Timestamp())
    return QueryError("it must be a TIMESTAMP");
  MetadataColumn* column = FindNamed(columns_, name);
  if (!column) column = &columns_.emplace_back(MetadataColumn{.name = name});
  const std::optional<Type> common = CommonType(column->type, type);
  if (!common)
    return QueryError("it is ", type.ToString(), ", but the column is ", column->type.ToString());
  column->type = *common;
  return absl::OkStatus();
}

void MetadataSchema::Save(CatalogEdit& edit) const {
  // Columns are in the order of their entries, so those after a changed one are stored again too.
  bool changed = false;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    changed |= i >= table_.metadata.size() || columns_[i].type != table_.metadata[i].type;
    if (changed) edit.Put(ToEntry(columns_[i], table_.id));
  }
}

}  // namespace viva
