#pragma once

#include <string>
#include <string_view>

namespace viva {

// What a viewer reads of some text in ASS, which is how FFmpeg gives every kind of subtitle: no
// tags, single spaces, and '\n' between lines, none of which is empty. `was_ass` says that it was
// written as ASS, where braces hide comments and an entity means nothing.
std::string PlainText(std::string_view ass, bool was_ass);

}  // namespace viva
