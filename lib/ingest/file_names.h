#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "media/clock/dates.h"

// What the name of a file says of its recording. Each function takes a path or a URL.

namespace viva {

struct NamedDate {
  std::optional<WrittenDate> date;  // Only if the name has all of it, to the second.
  bool is_ambiguous = false;        // There is none, since the day and the month could be swapped.
};

NamedDate DateInName(std::string_view source);

// A file's place in a recording that the camera has split.
struct ChapterName {
  std::string recording;  // The same for all chapters.
  int number = 0;
  bool counts_from_one = true;  // Otherwise it is only the camera's count of files.
};

std::optional<ChapterName> ChapterInName(std::string_view source);

// All that comes before the file's own name.
std::string_view FolderOfSource(std::string_view source);

}  // namespace viva
