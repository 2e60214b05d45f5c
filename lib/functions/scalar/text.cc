#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/names.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/comparisons.h"

namespace viva {
namespace {

using Text = std::string_view;
using Int = std::int64_t;
using TextOrError = absl::StatusOr<std::string>;

std::vector<Text> Characters(Text text) {
  std::vector<Text> characters;
  for (utf8proc_int32_t code = 0; !text.empty();) characters.push_back(TakeCharacter(text, code));
  return characters;
}

std::string MapCharacters(Text text, utf8proc_int32_t (*map)(utf8proc_int32_t)) {
  std::string mapped;
  for (utf8proc_int32_t code = 0; !text.empty();) {
    const Text character = TakeCharacter(text, code);
    std::array<std::uint8_t, 4> bytes = {static_cast<std::uint8_t>(character[0])};
    mapped.append(bytes.begin(),
                  bytes.begin() + (code < 0 ? 1 : utf8proc_encode_char(map(code), bytes.data())));
  }
  return mapped;
}

Int Length(Text text) { return std::ssize(Characters(text)); }

// The characters from `begin` up to `end`, counted from 0, as far as there are any.
std::string SliceCharacters(Text text, Int begin, Int end) {
  const std::vector<Text> all = Characters(text);
  begin = std::clamp<Int>(begin, 0, std::ssize(all));
  return absl::StrJoin(all.begin() + begin, all.begin() + std::clamp(end, begin, std::ssize(all)),
                       "");
}

constexpr Int kFar = Int{1} << 40;  // Past the end of any text, and safe to add.

std::string Substring(Text text, Int start, Int length) {
  start = std::clamp(start, -kFar, kFar);
  const Int from = start < 0 ? Length(text) + start : start - 1;
  const Int to = from + std::clamp(length, -2 * kFar, 2 * kFar);
  return SliceCharacters(text, std::min(from, to), std::max(from, to));
}

template <bool kLeft, bool kRight>
Binding Trims() {
  const auto trim = [](Text text, Text unwanted) {
    const std::vector<Text> set = Characters(unwanted);
    const std::vector<Text> all = Characters(text);
    std::span<const Text> rest = all;
    while (kLeft && !rest.empty() && std::ranges::count(set, rest.front()) != 0)
      rest = rest.subspan(1);
    while (kRight && !rest.empty() && std::ranges::count(set, rest.back()) != 0)
      rest = rest.first(rest.size() - 1);
    return absl::StrJoin(rest, "");
  };
  return Overloads({[trim](Text text) { return trim(text, " \u00a0"); }, trim});
}

template <bool kLeft>
TextOrError Pad(Text text, Int length, Text filler) {
  const Int missing = std::max<Int>(length, 0) - Length(text);
  if (missing <= 0) return SliceCharacters(text, 0, length);
  if (filler.empty()) return QueryError("padding needs a character to pad with");
  RETURN_IF_ERROR(CheckTextSize(length));
  const std::vector<Text> cycle = Characters(filler);
  std::string padding;
  for (Int i = 0; i < missing; ++i) padding += cycle[i % cycle.size()];
  return kLeft ? absl::StrCat(padding, text) : absl::StrCat(text, padding);
}

std::vector<Text> Split(Text text, Text separator) {
  if (text.empty()) return {text};
  return separator.empty() ? Characters(text)
                           : std::vector<Text>(absl::StrSplit(text, absl::ByString(separator)));
}

Text SplitPart(Text text, Text separator, Int place) {
  const std::vector<Text> parts = Split(text, separator);
  const Int index = place < 0 ? std::ssize(parts) + place : place - 1;
  return index >= 0 && index < std::ssize(parts) ? parts[index] : "";
}

absl::StatusOr<ExprPtr> BindSplit(const CallSite& site) {
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  ASSIGN_OR_RETURN(const ExprPtr text, Coerce(site.args[0], Type::Text()));
  ASSIGN_OR_RETURN(const ExprPtr separator, Coerce(site.args[1], Type::Text()));
  const Type type = Type::List(Type::Text());
  const auto split = [](std::span<const Value> args) -> Value {
    if (args[0].is_null()) return {};
    if (args[1].is_null()) return Value::List(1, args[0]);
    const auto parts = Split(args[0].As<std::string>(), args[1].As<std::string>());
    return Value::List(parts.begin(), parts.end());
  };
  return ScalarExpr("string_split", type, {text, separator}, ByValue(type, split));
}

// The edit distance counts bytes, as in DuckDB.
absl::StatusOr<Int> Levenshtein(Text a, Text b) {
  RETURN_IF_ERROR(CheckTextSize(a.size() * b.size()));
  std::vector<Int> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char from : a) {
    Int diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      diagonal = std::exchange(row[j + 1],
                               std::min({row[j] + 1, row[j + 1] + 1, diagonal + (from != b[j])}));
    }
  }
  return row.back();
}

TextOrError Replace(Text text, Text from, Text to) {
  if (from.empty()) return std::string(text);
  RETURN_IF_ERROR(CheckTextSize(text.size() / from.size() * to.size()));
  return absl::StrReplaceAll(text, {{from, to}});
}

// Joins any scalars. `||` is NULL if either side is, while concat and concat_ws skip NULL.
absl::StatusOr<ExprPtr> BindConcat(const CallSite& site) {
  const bool strict = site.name == "||";
  const bool separated = site.name == "concat_ws";
  RETURN_IF_ERROR(CheckArguments(site, strict || separated ? 2 : 1, kAnyNumber));
  const auto is_list = [](const ExprPtr& arg) { return arg->type.is_list(); };
  if (strict && std::ranges::any_of(site.args, is_list))
    return Apply("LIST ||", site.args, site.zone);
  for (const ExprPtr& arg : site.args) {
    if (arg->type != Type() && !IsScalar(arg->type)) return WrongTypes(site);
  }
  const auto concat = [strict, separated,
                       zone = site.zone](std::span<const Value> args) -> absl::StatusOr<Value> {
    if (std::ranges::any_of(args.first(strict ? args.size() : separated), &Value::is_null))
      return Value();
    std::vector<std::string> parts;
    for (const Value& arg : args.subspan(separated)) {
      if (!arg.is_null()) parts.push_back(arg.ToString(zone));
    }
    std::string joined = absl::StrJoin(parts, separated ? args[0].ToString() : "");
    RETURN_IF_ERROR(CheckTextSize(joined.size()));
    return joined;
  };
  return ScalarExpr(site.name, Type::Text(), site.args,
                    PerDistinctText(ByValue(Type::Text(), concat)));
}

}  // namespace

void AddText(Registry& registry) {
  registry["||"] = registry["concat"] = registry["concat_ws"] = BindConcat;
  registry["lower"] = Overloads({[](Text text) { return MapCharacters(text, utf8proc_tolower); }});
  registry["upper"] = Overloads({[](Text text) { return MapCharacters(text, utf8proc_toupper); }});
  registry["trim"] = Trims<true, true>();
  registry["ltrim"] = Trims<true, false>();
  registry["rtrim"] = Trims<false, true>();
  registry["lpad"] = Overloads({Pad<true>});
  registry["rpad"] = Overloads({Pad<false>});
  registry["substring"] = registry["substr"] =
      Overloads({[](Text text, Int start) { return Substring(text, start, 2 * kFar); }, Substring});
  registry["left"] = Overloads(
      {[](Text text, Int n) { return SliceCharacters(text, 0, n < 0 ? Length(text) + n : n); }});
  registry["right"] = Overloads({[](Text text, Int n) {
    return SliceCharacters(text, n < 0 ? -std::max(n, -kFar) : Length(text) - n, kFar);
  }});
  registry["replace"] = Overloads({Replace});
  registry["contains"] = CheckingLabels(
      Overloads({[](Text text, Text part) { return absl::StrContains(text, part); }}));
  registry["starts_with"] =
      CheckingLabels(Overloads({[](Text text, Text part) { return text.starts_with(part); }}));
  registry["ends_with"] =
      CheckingLabels(Overloads({[](Text text, Text part) { return text.ends_with(part); }}));
  registry["strpos"] = registry["instr"] = Overloads({[](Text text, Text part) {
    const std::size_t at = text.find(part);
    return at == Text::npos ? 0 : Length(text.substr(0, at)) + 1;
  }});
  registry["split_part"] = Overloads({SplitPart});
  registry["string_split"] = BindSplit;
  registry["parse_filename"] =
      Overloads({[](Text path) { return path.substr(path.find_last_of("/\\") + 1); }});
  registry["levenshtein"] = Overloads({Levenshtein});
}

}  // namespace viva
