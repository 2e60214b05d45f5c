#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

// Names of tables, columns and functions keep their letter case, and match in any (ASCII) case.

namespace viva {

struct NameLess {
  using is_transparent = void;

  bool operator()(std::string_view a, std::string_view b) const {
    return std::ranges::lexicographical_compare(a, b, {}, absl::ascii_tolower, absl::ascii_tolower);
  }
};

template <typename T>
using NameMap = std::map<std::string, T, NameLess>;

// The first of `items` with this `name` member, or null.
template <typename Items>
auto* FindNamed(Items& items, std::string_view name) {
  const auto found = std::ranges::find_if(
      items, [&](const auto& item) { return absl::EqualsIgnoreCase(item.name, name); });
  return found == items.end() ? nullptr : &*found;
}

// Checks a name that is about to be stored.
absl::Status CheckName(std::string_view what, std::string_view name);

// `there is no <what> "name"`, with the nearest of `known`, or else a few of them.
absl::Status UnknownName(std::string_view what, std::string_view name,
                         std::span<const std::string> known);

template <typename Items>
absl::Status UnknownNameAmong(std::string_view what, std::string_view name, const Items& items) {
  std::vector<std::string> known;
  known.reserve(items.size());
  for (const auto& item : items) known.push_back(item.name);
  return UnknownName(what, name, known);
}

// The candidate that `name` may be a slip for, or "".
std::string_view NearestName(std::string_view name, std::span<const std::string> candidates);

// Removes the first character from `text`, returns it, and sets its code point. A byte that is no
// UTF-8, as a file's name may have, is a character of its own with a code of -1.
std::string_view TakeCharacter(std::string_view& text, std::int32_t& code);

bool IsUtf8(std::string_view text);

// The text, with U+FFFD for each byte that is no part of a character.
std::string ToUtf8(std::string_view text);

}  // namespace viva
