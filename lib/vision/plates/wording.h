#pragma once

#include <cstdint>
#include <string_view>

// What a text alone says about whether it is a number plate. No country's format is known here:
// the rules tell registrations from words, times, prices and telephone numbers.

namespace viva {

enum class PlateWording : std::uint8_t {
  kNever,
  kLikeSign,     // A word, a number or a short text, which some plates have and many signs.
  kLettersOnly,  // Letters that make no word.
  kTypical,      // Letters and digits.
};

// `text` is as it was read, with its spaces and marks.
PlateWording WordingOf(std::string_view text);

// A quick test of a line that `ocr` read. It holds if the line may have a plate, or a row of one.
bool MayHoldPlate(std::string_view line);

// Whether the text is the name of a state or a province, as American plates have above the number.
bool NamesState(std::string_view text);

}  // namespace viva
