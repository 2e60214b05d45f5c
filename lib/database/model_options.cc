#include "database/model_options.h"

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "files/byte_source.h"
#include "media/text_encoding.h"
#include "model/model_file.h"
#include "sql/location.h"

namespace viva {
namespace {

constexpr std::int64_t kLargestLabelFile = 16 << 20;

absl::StatusOr<Value> ReadLabelFile(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, OpenFile(path));
  if (file->stamp().size > kLargestLabelFile) return QueryError("it is too large");
  std::string bytes(file->stamp().size, '\0');
  RETURN_IF_ERROR(file->Read(0, bytes).status());
  ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes, DetectEncoding(bytes)));
  Value::List labels;
  for (const std::string_view line : absl::StrSplit(
           absl::StripPrefix(text, "\ufeff"), absl::ByAnyChar("\r\n"), absl::SkipWhitespace()))
    labels.emplace_back(absl::StripAsciiWhitespace(line));
  return labels;
}

}  // namespace

absl::StatusOr<std::string> BindModelOptions(std::span<const Expr> options,
                                             const Vocabulary& vocabulary) {
  ModelOptions values;
  for (const Expr& option : options) {
    const std::string& name = NodeOf(option).argument_name;
    ASSIGN_OR_RETURN(const TermPtr term, Binder(vocabulary, {}, {}).Bind(option));
    if (name.empty() || !term->is_constant())
      return At(QueryError("an option is written name => constant"), NodeOf(option).position);
    Value& value = values.emplace_back(name, term->value()).second;
    if (!absl::EqualsIgnoreCase(name, "labels") || !value.Is<std::string>()) continue;
    const absl::StatusOr<Value> labels = ReadLabelFile(value.ToString());
    if (!labels.ok())
      return QueryError("cannot read the labels in ", value.ToString(), ": ",
                        labels.status().message());
    value = *labels;
  }
  return WriteModelOptions(values);
}

}  // namespace viva
