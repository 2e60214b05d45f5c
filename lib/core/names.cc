#include "core/names.h"

#include <utf8proc.h>

#include <cstdint>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::size_t kMaxNameBytes = 255;

// Insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
std::size_t TypingDistance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& cell = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      cell = std::min(
          {table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cell = std::min(cell, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

}  // namespace

absl::Status CheckName(std::string_view what, std::string_view name) {
  if (name.empty() || name.size() > kMaxNameBytes || !IsUtf8(name) ||
      absl::StrContains(name, '\0')) {
    return QueryError("the name of a ", what, " must be 1 to ", kMaxNameBytes,
                      " bytes of UTF-8 text");
  }
  return absl::OkStatus();
}

std::string_view NearestName(std::string_view name, std::span<const std::string> candidates) {
  const std::string typed = absl::AsciiStrToLower(name.substr(0, kMaxNameBytes));
  std::string_view nearest;
  std::size_t least = 2 + typed.size() / 5;
  for (const std::string& candidate : candidates) {
    const std::string lower = absl::AsciiStrToLower(candidate.substr(0, kMaxNameBytes));
    const std::size_t distance = TypingDistance(typed, lower);
    if (distance < least && distance < typed.size()) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

absl::Status UnknownName(std::string_view what, std::string_view name,
                         std::span<const std::string> known) {
  std::string help;
  if (const std::string_view nearest = NearestName(name, known); !nearest.empty()) {
    help = absl::StrCat("; did you mean \"", nearest, "\"?");
  } else if (!known.empty() && known.size() <= 16) {
    help = absl::StrCat("; choose from ", absl::StrJoin(known, ", "));
  }
  return QueryError("there is no ", what, " \"", name.substr(0, kMaxNameBytes), "\"", help);
}

std::string_view TakeCharacter(std::string_view& text, std::int32_t& code) {
  const auto size =
      utf8proc_iterate(reinterpret_cast<const std::uint8_t*>(text.data()), std::ssize(text), &code);
  const std::string_view character = text.substr(0, std::max<std::ptrdiff_t>(size, 1));
  text.remove_prefix(character.size());
  return character;
}

bool IsUtf8(std::string_view text) {
  std::int32_t code = 0;
  while (!text.empty() && code >= 0) TakeCharacter(text, code);
  return code >= 0;
}

std::string ToUtf8(std::string_view text) {
  std::string valid;
  for (std::int32_t code = 0; !text.empty();) {
    const std::string_view character = TakeCharacter(text, code);
    valid += code < 0 ? "\ufffd" : character;
  }
  return valid;
}

}  // namespace viva
