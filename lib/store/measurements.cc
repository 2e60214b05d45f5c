#include "store/measurements.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace viva {
namespace {

// A model's text encoder has the name and the version of its image encoder, and another cost.
std::string KeyOf(std::string_view what, const Function& function) {
  const Signature& signature = function.signature();
  return absl::StrCat(what, " ", absl::AsciiStrToLower(signature.name), " ", signature.version,
                      signature.variant, signature.on_gpu ? " on a GPU" : "",
                      signature.by_value ? " by value" : "");
}

std::string KeyOf(std::string_view what, const Encoder& encoder) {
  return absl::StrCat(what, " an encoder ", encoder.version(), encoder.on_gpu() ? " on a GPU" : "");
}

std::string KeyOf(const Segment& segment, std::string_view stored_edits) {
  return absl::StrCat("decode ", stored_edits.empty() ? segment.codec : stored_edits, " ",
                      segment.width, "x", segment.height);
}

std::string KeyOf(const HintEntry& hint) { return absl::StrCat("error ", hint.id); }

}  // namespace

std::optional<double> Measurements::SecondsPerCall(const Function& function) const {
  const std::optional<double> own = SecondsWithoutEncoder(function);
  const std::shared_ptr<Encoder>& encoder = function.signature().encoder;
  return own && encoder ? *own + SecondsPerPicture(*encoder) : own;
}

std::optional<double> Measurements::SecondsWithoutEncoder(const Function& function) const {
  if (function.signature().cost || function.cost_without_encoder() > 0)
    return function.cost_without_encoder();
  const Mean kept = Get(KeyOf("call", function));
  return kept.count > 0 ? std::optional(kept.value_or(0)) : std::nullopt;
}

double Measurements::SecondsToLoad(const Function& function) const {
  return function.cost() > 0 ? 0 : Get(KeyOf("load", function)).value_or(0);
}

double Measurements::ElementsPerCall(const Function& function) const {
  return Get(KeyOf("elements", function)).value_or(1);
}

void Measurements::NoteCall(const Function& function, const Column& results) const {
  if (!function.signature().cost)
    Set(KeyOf("call", function), {1, function.cost_without_encoder()});
  if (!results.type().is_list()) return;
  Add(KeyOf("elements", function),
      {static_cast<double>(results.size()), static_cast<double>(results.child(0).size())});
}

void Measurements::NoteLoad(const Function& function, double seconds) const {
  if (function.cost() == 0) Set(KeyOf("load", function), {1, seconds});
}

double Measurements::SecondsPerPicture(const Encoder& encoder) const {
  return Get(KeyOf("call", encoder)).value_or(0);
}

double Measurements::SecondsToLoad(const Encoder& encoder) const {
  return encoder.is_loaded() ? 0 : Get(KeyOf("load", encoder)).value_or(0);
}

void Measurements::NoteEncoding(const Encoder& encoder, std::int64_t pictures,
                                double seconds) const {
  Add(KeyOf("call", encoder), {static_cast<double>(pictures), seconds});
}

void Measurements::NoteLoad(const Encoder& encoder, double seconds) const {
  Set(KeyOf("load", encoder), {1, seconds});
}

double Measurements::SecondsPerFrame(const Segment& segment, std::string_view stored_edits) const {
  // About what H.264 takes on one core. A stored image is free, so that it gets tried.
  const double guess = stored_edits.empty() ? 3e-5 + 2e-9 * segment.width * segment.height : 0;
  return Get(KeyOf(segment, stored_edits)).value_or(guess);
}

void Measurements::NoteDecoding(const Segment& segment, std::string_view stored_edits,
                                std::int64_t frames, double seconds) const {
  Add(KeyOf(segment, stored_edits), {static_cast<double>(frames), seconds});
}

Mean Measurements::ErrorOf(const HintEntry& hint) const { return Get(KeyOf(hint)); }

void Measurements::NoteError(const HintEntry& hint, Mean error) const { Set(KeyOf(hint), error); }

}  // namespace viva
