find_package(absl REQUIRED)

# Debian builds Abseil with a string_view of its own, which knows nothing of the standard one. There
# we compile against copies of a few headers that convert between them. Only inline functions are
# added, so the library's binary interface is untouched.
include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_LIBRARIES absl::strings)
check_cxx_source_compiles([[
  #include <string_view>
  #include "absl/strings/string_view.h"
  int main() { return absl::string_view(std::string_view()).size(); }
]] ABSEIL_TAKES_STD_STRING_VIEW)
unset(CMAKE_REQUIRED_LIBRARIES)
if(ABSEIL_TAKES_STD_STRING_VIEW)
  return()
endif()

set(mended ${PROJECT_BINARY_DIR}/abseil)
include_directories(BEFORE SYSTEM ${mended})

function(mend_abseil header before addition)
  get_target_property(folders absl::strings INTERFACE_INCLUDE_DIRECTORIES)
  find_file(original absl/strings/${header} HINTS ${folders} NO_CACHE REQUIRED)
  file(READ ${original} text)
  string(REPLACE "${before}" "${addition}\n${before}" text "${text}")
  file(WRITE ${mended}/draft "#pragma GCC system_header\n#include <concepts>\n#include <string_view>\n${text}")
  configure_file(${mended}/draft ${mended}/absl/strings/${header} COPYONLY)
endfunction()

mend_abseil(string_view.h "  constexpr const_iterator begin() const" [[
  constexpr string_view(std::same_as<std::string_view> auto text)
      : string_view(text.data(), text.size()) {}
  constexpr operator std::string_view() const { return {data(), size()}; }
  friend constexpr bool operator==(string_view a, std::same_as<std::string_view> auto b) {
    return std::string_view(a) == b;
  }
]])
mend_abseil(str_cat.h "  absl::string_view Piece() const" [[
  AlphaNum(std::same_as<std::string_view> auto text) : piece_(text) {}
]])
mend_abseil(internal/str_split_internal.h "  absl::string_view value() const" [[
  ConvertibleToStringView(std::same_as<std::string_view> auto text) : value_(text) {}
]])
mend_abseil(strip.h "ABSL_NAMESPACE_END" [[
inline bool ConsumePrefix(std::string_view* text, absl::string_view prefix) {
  return text->starts_with(prefix) && (text->remove_prefix(prefix.size()), true);
}
inline bool ConsumeSuffix(std::string_view* text, absl::string_view suffix) {
  return text->ends_with(suffix) && (text->remove_suffix(suffix.size()), true);
}
]])
