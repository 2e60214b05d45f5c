#pragma once

#include <string_view>

// Whisper writes words for music and noise too. These tests tell those words from speech.

namespace viva {

// How sure Whisper is of one pass over some sound.
struct Confidence {
  double no_speech = 0;  // The probability that it gives to there being none.
  // That of the likeliest language among the languages. 0 for a model that knows only one.
  double language = 0;
  double first_word = 0;  // The log-probability of the first token of text.
  double mean = 0;        // The mean log-probability of all tokens.
};

// Whether the first two fields leave no need to decode any words.
bool RulesOutSpeech(const Confidence& confidence);
// Whether IsMadeUp needs the last two fields.
bool CastsDoubtOnSpeech(const Confidence& confidence);
// `text` is all that the pass has written.
bool IsMadeUp(const Confidence& confidence, std::string_view text);

// False for punctuation alone, and for the name of a sound, such as "[Music]" or "♪".
bool HasWords(std::string_view phrase);

}  // namespace viva
