#pragma once

#include <string>
#include <string_view>
#include <tuple>

// How the name of a subtitle file is read. Its tags are what follows the video's name, such as
// ".en.forced" or "_eng".

namespace viva {

// The name in one letter case and one Unicode form, which the functions below require.
std::string FoldName(std::string_view name);

bool SeparatesTags(char character);

// Whether this may follow a video's name. A bare number, as in "Rocky 2", makes another name.
bool AreTags(std::string_view suffix);

// Whether the name is a language, as "2_english" and "pt-br.forced" are.
bool NamesLanguage(std::string_view name);

// Lower is better. `is_apart` says that the file lies in a folder of subtitles.
std::tuple<bool, bool, bool, bool> RankOfTags(std::string_view tags, bool is_apart);

}  // namespace viva
