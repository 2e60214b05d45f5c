#pragma once

#include <string>
#include <string_view>

// The one spelling of a number plate, and what readers cannot tell apart in it.

namespace viva {

// The letters and digits of the text, in capitals and without accents. A Greek or Cyrillic letter
// that looks like a Latin one becomes that.
std::string PlateSpelling(std::string_view text);

// Whether the text is a plate's spelling, as a label such as "car" is not.
bool IsPlateSpelling(std::string_view text);

// One character for all those that readers confuse with it, such as 0 for O, D and Q.
char LookAlikeOf(char character);

// Two texts have the same key if they may be readings of one plate.
std::string PlateKey(std::string_view text);

}  // namespace viva
