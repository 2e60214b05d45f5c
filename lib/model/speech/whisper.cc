#include "model/speech/whisper.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "core/names.h"
#include "core/status.h"
#include "model/manifest.h"
#include "model/speech/log_mel.h"
#include "model/speech/loudness.h"
#include "model/speech/made_up_words.h"
#include "model/tokenizers/byte_pairs.h"

namespace viva {
namespace {

// Whisper tells the time in steps of two frames of its spectrogram.
constexpr std::int64_t kTimestampMilliseconds = 20;
constexpr std::int64_t kBlockMilliseconds = std::int64_t{Whisper::kSeconds} * 1000;
constexpr std::int64_t kFrames = std::int64_t{Whisper::kSeconds} * Audio::kRate / kMelHop;
constexpr int kMostPasses = 8;

absl::StatusOr<std::vector<std::string>> ReadWords(const std::filesystem::path& file, int count) {
  return Catching(kFunctionError, [&]() -> absl::StatusOr<std::vector<std::string>> {
    std::vector<std::string> words = manifest::Json::parse(std::ifstream(file));
    manifest::Require(std::ssize(words) == count, "it has ", words.size(), " words, not ", count);
    for (std::string& word : words) word = BytesOfSpelling(word);
    return words;
  });
}

// The spectrogram from some time on, moved to the front.
Tensor Shifted(const std::vector<float>& spectrogram, std::int64_t milliseconds) {
  const std::int64_t bands = std::ssize(spectrogram) / kFrames;
  const std::int64_t first = milliseconds * kFrames / kBlockMilliseconds;
  Tensor shifted{{bands, kFrames}, std::vector<float>(spectrogram.size())};
  for (std::int64_t band = 0; band < bands; ++band) {
    std::copy_n(spectrogram.data() + band * kFrames + first, kFrames - first,
                shifted.values.data() + band * kFrames);
  }
  return shifted;
}

// Feeds the decoder a token at a time. The keys and values of those before are kept, so each is
// computed once.
class IncrementalDecoder {
 public:
  IncrementalDecoder(const Graph& decoder, std::vector<Tensor> sound, int token_count)
      : decoder_(decoder), sound_(std::move(sound)), token_count_(token_count) {
    const std::vector<std::int64_t>& shape = sound_[0].shape;
    past_.shape = {0, shape[0] * std::ssize(sound_), shape[1] * shape[3]};
  }

  std::int64_t length() const { return past_.shape[0]; }

  // The scores of the token that follows.
  absl::StatusOr<std::vector<float>> Feed(int token) {
    const Tensor newest{{2}, {static_cast<float>(token), static_cast<float>(length())}};
    std::vector<TensorView> inputs = {newest.view(), past_.view()};
    for (const Tensor& part : sound_) inputs.push_back(part.view());
    ASSIGN_OR_RETURN(std::vector<Tensor> out, decoder_.Run(inputs));
    if (out.size() != 2 || std::ssize(out[0].values) != token_count_ ||
        std::ssize(out[1].values) != past_.shape[1] * past_.shape[2]) {
      return FunctionError("its decoder must give a score for each of ", token_count_,
                           " tokens, and one row of keys and values");
    }
    past_.values.insert(past_.values.end(), out[1].values.begin(), out[1].values.end());
    ++past_.shape[0];
    return std::move(out[0].values);
  }

 private:
  const Graph& decoder_;
  const std::vector<Tensor> sound_;
  const int token_count_;
  Tensor past_;
};

// What one pass says, in milliseconds from where it began.
struct Pass {
  struct Phrase {
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::span<const int> tokens;
  };

  std::vector<Phrase> phrases;
  std::optional<std::int64_t> left_off;  // If it did not hear the sound out.
};

// Tokens run "time words time time words time". Two times in a row part two phrases, and if no
// single time ends them all, what follows the last such pair needs another pass.
Pass ReadPass(std::span<const int> tokens, int first_time) {
  const auto is_time = [&](std::size_t i) { return tokens[i] >= first_time; };
  const auto time = [&](std::size_t i) {
    return (tokens[i] - first_time) * kTimestampMilliseconds;
  };
  Pass pass;
  std::size_t begin = 0;
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    if (!is_time(i - 1) || !is_time(i)) continue;
    pass.phrases.push_back({time(begin), time(i - 1), tokens.subspan(begin, i - begin)});
    begin = i;
  }
  const std::size_t last = tokens.size() - 1;
  const bool closed = last > begin && is_time(last);
  if (closed || begin == 0) {
    pass.phrases.push_back(
        {time(begin), closed ? time(last) : kBlockMilliseconds, tokens.subspan(begin)});
  } else {
    pass.left_off = pass.phrases.back().end;
  }
  return pass;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Whisper>> Whisper::Load(const ModelPackage& package) {
  auto whisper = std::make_unique<Whisper>();
  whisper->settings_ = package.SettingsAs<SpeechSettings>();
  const std::filesystem::path& file = package.files.at("words");
  ASSIGN_OR_RETURN(whisper->words_, Prefixed(ReadWords(file, whisper->settings_.end), "cannot use ",
                                             file.string(), ": "));
  ASSIGN_OR_RETURN(whisper->encoder_, LoadGraph(package.graphs.at("encoder")));
  ASSIGN_OR_RETURN(whisper->decoder_, LoadGraph(package.graphs.at("decoder")));
  return whisper;
}

absl::StatusOr<Cues> Whisper::Transcribe(std::span<const float> samples,
                                         const std::atomic<bool>& cancelled) const {
  const Loudness loudness(samples);
  std::vector<float> spectrogram;
  std::optional<int> language;
  Cues cues;
  std::int64_t from = 0;
  for (int i = 0; i < kMostPasses && loudness.Audible({from, kBlockMilliseconds}); ++i) {
    if (i == 0) spectrogram = LogMel(samples, settings_.mel_bands);
    ASSIGN_OR_RETURN(const std::vector<int> tokens,
                     Decode(Shifted(spectrogram, from), language, cancelled));
    if (tokens.empty()) break;
    const Pass pass = ReadPass(tokens, settings_.first_time);
    for (const Pass::Phrase& phrase : pass.phrases) {
      // Whisper's times take in the silence around a phrase.
      const auto heard = loudness.Audible({from + phrase.start, from + phrase.end});
      std::string text = TextOf(phrase.tokens);
      if (heard && HasWords(text)) cues.push_back({heard->start, heard->end, std::move(text)});
    }
    from += pass.left_off.value_or(kBlockMilliseconds);
  }
  return cues;
}

absl::StatusOr<std::vector<int>> Whisper::Decode(const Tensor& spectrogram,
                                                 std::optional<int>& language,
                                                 const std::atomic<bool>& cancelled) const {
  if (cancelled) return Stopped();
  ASSIGN_OR_RETURN(std::vector<Tensor> encoded, encoder_->Run({spectrogram.view()}));
  if (encoded.empty() || encoded[0].shape.size() != 4)
    return FunctionError("its encoder must give tensors of four dimensions");
  IncrementalDecoder decoder(*decoder_, std::move(encoded), settings_.token_count);

  ASSIGN_OR_RETURN(std::vector<float> scores, decoder.Feed(settings_.start));
  Confidence confidence{.no_speech = std::exp(LogProbability(scores, settings_.no_speech))};
  std::vector<float> of_languages;
  for (const int token : settings_.languages) of_languages.push_back(scores[token]);
  const auto likeliest =
      static_cast<int>(std::ranges::max_element(of_languages) - of_languages.begin());
  if (!of_languages.empty())
    confidence.language = std::exp(LogProbability(of_languages, likeliest));
  if (RulesOutSpeech(confidence)) return std::vector<int>();
  if (!settings_.languages.empty()) {
    language = language.value_or(settings_.languages[likeliest]);
    RETURN_IF_ERROR(decoder.Feed(*language).status());
    ASSIGN_OR_RETURN(scores, decoder.Feed(settings_.transcribe));
  }

  std::vector<int> tokens;
  const bool is_doubted = CastsDoubtOnSpeech(confidence);
  double log_probability = 0;
  while (true) {
    if (cancelled) return Stopped();
    // The first word follows a time. It competes with the tokens that ChooseToken forbids, since
    // Whisper would rather write "[Music]" with those.
    const std::vector<float> of_first_word = tokens.size() == 1 ? scores : std::vector<float>();
    const int token = ChooseToken(scores, tokens, settings_);
    if (!of_first_word.empty()) confidence.first_word = LogProbability(of_first_word, token);
    // A first word that was a guess settles it, which spares decoding the rest.
    if (IsMadeUp(confidence, "")) return std::vector<int>();
    if (is_doubted) log_probability += LogProbability(scores, token);
    if (token == settings_.end) break;
    tokens.push_back(token);
    if (decoder.length() + 1 >= settings_.max_tokens) break;
    ASSIGN_OR_RETURN(scores, decoder.Feed(token));
  }
  confidence.mean = log_probability / static_cast<double>(tokens.size() + 1);
  if (IsMadeUp(confidence, TextOf(tokens))) tokens.clear();
  return tokens;
}

std::string Whisper::TextOf(std::span<const int> tokens) const {
  std::string bytes;
  for (const int token : tokens) {
    if (token < settings_.end) bytes += words_[token];
  }
  std::ranges::replace_if(bytes, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&bytes);
  return ToUtf8(bytes);
}

}  // namespace viva
