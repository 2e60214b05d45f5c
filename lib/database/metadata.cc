#include "database/metadata.h"

#include "core/status.h"
#include "core/values.h"
#include "plan/columns.h"

namespace viva {

absl::Status MetadataSchema::Apply(const Metadata& values, Video& video) {
  for (const auto& [name, given] : values) {
    RETURN_IF_ERROR(CheckName("metadata column", name));
    const absl::StatusOr<Value> value = Admit(name, given);
    RETURN_IF_ERROR(Prefixed(value.status(), "metadata ", name, " of ", video.source, ": "));
    video.metadata.erase(name);
    if (!value->is_null()) video.metadata[FindNamed(columns_, name)->name] = *value;
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> MetadataSchema::Admit(const std::string& name, const Value& given) {
  if (IsBuiltinFrameColumn(name) || IsBuiltinVideoColumn(name) || FindNamed(table_.columns, name)) {
    return QueryError("a built-in or virtual column has that name");
  }
  Value value = given;
  if (absl::EqualsIgnoreCase(name, kRecordedAt)) {
    ASSIGN_OR_RETURN(value, given.Is<std::string>()
                                ? ParseValue(given.As<std::string>(), Type::Timestamp())
                                : Conform(given, Type::Timestamp()));
  }
  ASSIGN_OR_RETURN(const Type type, TypeOf(value));
  if (!value.is_null() && !IsScalar(type))
    return QueryError("it must be a scalar, not ", type.ToString());
  if (value.Is<std::string>() && !IsUtf8(value.As<std::string>()))
    return QueryError("it is not UTF-8 text");
  if (!value.is_null()) {
    // It is stored as text, and so is what reads back from that.
    ASSIGN_OR_RETURN(value, ParseValue(value.ToString(), type));
  }

  MetadataColumn* column = FindNamed(columns_, name);
  if (!column) column = &columns_.emplace_back(MetadataColumn{.name = name});
  const std::optional<Type> common = CommonType(column->type, type);
  if (!common)
    return QueryError("it is ", type.ToString(), ", but the column is ", column->type.ToString());
  column->type = *common;
  return value;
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
