#include "media/subtitles/plain_text.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/names.h"

extern "C" {
#include <libavutil/common.h>
}

namespace viva {
namespace {

constexpr std::size_t kLongestEntity = 10;

// The names of HTML's characters from U+00A0 on.
constexpr std::string_view kLatinEntities =
    "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn "
    "sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave "
    "Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml "
    "ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN "
    "szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave "
    "iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute "
    "ucirc uuml yacute thorn yuml";

std::optional<std::uint32_t> CharacterNamed(std::string_view name) {
  static const auto kNamed = [] {
    absl::flat_hash_map<std::string_view, std::uint32_t> named = {
        {"amp", '&'},      {"lt", '<'},        {"gt", '>'},       {"quot", '"'},
        {"apos", '\''},    {"lrm", 0x200e},    {"rlm", 0x200f},   {"ndash", 0x2013},
        {"mdash", 0x2014}, {"lsquo", 0x2018},  {"rsquo", 0x2019}, {"ldquo", 0x201c},
        {"rdquo", 0x201d}, {"hellip", 0x2026}, {"euro", 0x20ac}};
    std::uint32_t next = 0xa0;
    for (const std::string_view latin : absl::StrSplit(kLatinEntities, ' ')) named[latin] = next++;
    return named;
  }();
  if (const auto found = kNamed.find(name); found != kNamed.end()) return found->second;
  if (!absl::ConsumePrefix(&name, "#")) return std::nullopt;
  const int base = absl::ConsumePrefix(&name, "x") || absl::ConsumePrefix(&name, "X") ? 16 : 10;
  std::uint32_t code = 0;
  const bool whole = std::from_chars(name.begin(), name.end(), code, base).ptr == name.end();
  return whole && code > 0 && code <= 0x10ffff ? std::optional(code) : std::nullopt;
}

// Moves the entity that `rest` starts with, if it does, to `text`.
bool TakeEntity(std::string_view& rest, std::string& text) {
  const std::size_t end = rest.substr(0, kLongestEntity).find(';');
  if (rest[0] != '&' || end == std::string_view::npos) return false;
  const std::optional<std::uint32_t> character = CharacterNamed(rest.substr(1, end - 1));
  if (!character) return false;
  char byte = 0;
  PUT_UTF8(*character, byte, text += byte;)  // NOLINT: FFmpeg's macro.
  rest.remove_prefix(end + 1);
  return true;
}

// After \p1 the text is the outline of a shape, until \p0.
void FollowDrawing(std::string_view tags, bool& drawing) {
  for (const std::string_view tag : absl::StrSplit(tags, '\\')) {
    if (tag.size() > 1 && tag[0] == 'p' && absl::ascii_isdigit(tag[1])) drawing = tag[1] != '0';
  }
}

std::string WithoutMarkup(std::string_view rest, bool was_ass) {
  std::string text;
  bool drawing = false;
  const char* const last_close = rest.data() + (rest.rfind('}') + 1);
  while (!rest.empty()) {
    const bool opens_tags = rest[0] == '{' && rest.data() < last_close &&
                            (was_ass || rest.starts_with("{\\") || rest.starts_with("{}"));
    if (opens_tags) {
      const std::size_t end = rest.find('}');
      FollowDrawing(rest.substr(0, end), drawing);
      rest.remove_prefix(end + 1);
    } else if (drawing) {
      rest.remove_prefix(1);
    } else if (absl::ConsumePrefix(&rest, "\\N") || absl::ConsumePrefix(&rest, "\\n")) {
      text += '\n';
    } else if (absl::ConsumePrefix(&rest, "\\h")) {
      text += ' ';
    } else if (was_ass || !TakeEntity(rest, text)) {
      if (rest.starts_with("\\{") || rest.starts_with("\\}")) rest.remove_prefix(1);
      text += rest[0];
      rest.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace

std::string PlainText(std::string_view ass, bool was_ass) {
  // What cannot be seen would keep a search from matching.
  const std::string text =
      absl::StrReplaceAll(ToUtf8(WithoutMarkup(ass, was_ass)), {{"\u00a0", " "},
                                                                {"\u00ad", ""},
                                                                {"\u200b", ""},
                                                                {"\u200e", ""},
                                                                {"\u200f", ""},
                                                                {"\u2060", ""},
                                                                {"\ufeff", ""}});
  std::vector<std::string> lines;
  for (const std::string_view written : absl::StrSplit(text, '\n')) {
    std::string line(written);
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
    absl::RemoveExtraAsciiWhitespace(&line);
    if (!line.empty()) lines.push_back(std::move(line));
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace viva
