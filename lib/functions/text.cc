#include <re2/re2.h>
#include <utf8proc.h>

#include <array>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/comparisons.h"

namespace viva {
namespace {

using Text = std::string_view;

// Bytes that are no UTF-8, as a file's name may have, pass through.
std::string MapCharacters(Text text, utf8proc_int32_t (*map)(utf8proc_int32_t)) {
  std::string mapped;
  while (!text.empty()) {
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()),
                                       std::ssize(text), &character);
    std::array<std::uint8_t, 4> bytes = {static_cast<std::uint8_t>(text[0])};
    mapped.append(
        bytes.begin(),
        bytes.begin() + (size < 0 ? 1 : utf8proc_encode_char(map(character), bytes.data())));
    text.remove_prefix(size < 0 ? 1 : size);
  }
  return mapped;
}

absl::StatusOr<std::string> LikeToRegex(Text pattern, Text escape) {
  if (escape.size() > 1) return QueryError("ESCAPE takes one ASCII character");
  std::string regex = "(?s)";
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (!escape.empty() && pattern[i] == escape[0]) {
      if (++i == pattern.size())
        return QueryError("a LIKE pattern cannot end with its escape character");
      regex += RE2::QuoteMeta(pattern.substr(i, 1));
    } else if (pattern[i] == '%') {
      regex += "\\C*";
    } else {
      regex += pattern[i] == '_' ? "." : RE2::QuoteMeta(pattern.substr(i, 1));
    }
  }
  return regex;
}

absl::StatusOr<bool> Like(Text text, Text pattern, Text escape) {
  // The pattern is nearly always that of the row before.
  thread_local std::pair<std::string, std::string> compiled_for;
  thread_local std::optional<RE2> compiled;
  if (!compiled || compiled_for.first != pattern || compiled_for.second != escape) {
    ASSIGN_OR_RETURN(const std::string regex, LikeToRegex(pattern, escape));
    compiled.emplace(regex, RE2::Quiet);
    compiled_for = {std::string(pattern), std::string(escape)};
  }
  if (!compiled->ok()) return QueryError("cannot use this LIKE pattern: ", compiled->error());
  return RE2::FullMatch(text, *compiled);
}

// `||` takes any scalars.
absl::StatusOr<TermPtr> BindConcat(const CallSite& site) {
  CallSite texts = site;
  for (TermPtr& arg : texts.args) {
    if (!IsScalar(arg->type) || arg->type == Type::Text()) continue;
    arg = ScalarTerm("to_TEXT", Type::Text(), {arg},
                     ByValue(Type::Text(), [](std::span<const Value> values) {
                       return values[0].is_null() ? Value() : Value(values[0].ToString());
                     }));
  }
  return Overloads({[](Text a, Text b) { return absl::StrCat(a, b); }})(texts);
}

}  // namespace

void AddText(Registry& registry) {
  registry["LIKE"] = OnAnyElement(
      Overloads({[](Text text, Text pattern) { return Like(text, pattern, ""); }, Like}));
  registry["||"] = BindConcat;
  registry["lower"] = Overloads({[](Text text) { return MapCharacters(text, utf8proc_tolower); }});
  registry["upper"] = Overloads({[](Text text) { return MapCharacters(text, utf8proc_toupper); }});
}

}  // namespace viva
