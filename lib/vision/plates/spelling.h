#pragma once

#include <string>
#include <string_view>
#include <vector>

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

// A vector whose cosine with that of another reading is about the share of their pairs of
// characters that agree: high despite a slip or two, and near 0 for another plate. Empty for a
// label that is not spelt as a plate.
std::vector<float> PlateEmbedding(std::string_view label);

}  // namespace viva
