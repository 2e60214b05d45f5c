#include "functions/models/tasks/speech.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "core/column_builder.h"
#include "core/images.h"
#include "functions/models/model_task.h"
#include "functions/models/sentences.h"
#include "model/speech/whisper.h"

namespace viva {
namespace {

constexpr std::size_t kTranscriptsHeld = 8;
constexpr std::int64_t kBlockSamples = std::int64_t{Whisper::kSeconds} * Audio::kRate;

// Says which videos' words come from their sound.
using Listens = bool (*)(const Video& video);

bool HasSound(const Video& video) { return video.segment.has_sound; }
bool HasSubtitles(const Video& video) { return !video.transcript.empty(); }
bool HasSoundAlone(const Video& video) { return HasSound(video) && !HasSubtitles(video); }

std::int64_t BlockAt(double time) { return MillisecondOf(time) / 1000 / Whisper::kSeconds; }

// Texts for some rows, in any order. Neighbours mostly have the same, which is then kept once.
class Texts {
 public:
  explicit Texts(std::size_t size)
      : data_{.type = Type::Text(),
              .size = size,
              .valid = std::vector<std::uint8_t>(size),
              .codes = std::vector<std::uint32_t>(size)} {}

  void Set(std::uint32_t row, const std::string& text) {
    if (text != texts_.back()) texts_.push_back(text);
    data_.codes[row] = texts_.size() - 1;
    data_.valid[row] = true;
  }

  Column Finish() && {
    if (CountSet(data_.valid) == data_.size) data_.valid.clear();
    data_.dictionary = std::make_shared<const Dictionary>(std::move(texts_));
    return Column(std::move(data_));
  }

 private:
  Column::Data data_;
  Dictionary texts_ = {""};
};

// The cached call: what the model hears in each frame's block. It is NULL, and so not made, for the
// videos that are not listened to.
absl::StatusOr<ExprPtr> HeardIn(const ExprPtr& frame, Listens listens, const ModelEntry& model,
                                const ModelContext& context) {
  const auto blocks = [clock = context.clock, listens](std::span<const Column> args, std::size_t,
                                                       Faults& faults) {
    ColumnBuilder sounds(Type::Audio());
    Rows places;
    clock->ForEachVideo(
        args[0], listens, faults,
        [&](const Video& video, const Rows& rows, std::span<const double> times) {
          for (const double time : times)
            sounds.Append(AudioRef{video.id, BlockAt(time) * kBlockSamples, kBlockSamples});
          places.insert(places.end(), rows.begin(), rows.end());
          return absl::OkStatus();
        });
    return std::move(sounds).Finish().Spread(places, args[0].size());
  };
  const char* name = listens == HasSound ? "block" : "block_without_subtitles";
  return context.Call(model, {ScalarExpr(name, Type::Audio(), {frame}, blocks)});
}

void SetFromSound(FrameClock& clock, const Column& frames, const Column& heard, Listens listens,
                  Texts& texts, Faults& faults) {
  clock.ForEachVideo(
      frames, listens, faults, [&](const Video&, const Rows& rows, std::span<const double> times) {
        std::int64_t block = -1;
        CueTrack sentences({});
        for (std::size_t i = 0; i < rows.size(); ++i) {
          if (heard.IsNull(rows[i])) continue;
          if (const std::int64_t before = std::exchange(block, BlockAt(times[i])); block != before)
            sentences = CueTrack(Sentences(CuesAt(heard, rows[i])));
          texts.Set(rows[i],
                    sentences.At(times[i] - static_cast<double>(block * Whisper::kSeconds)));
        }
        return absl::OkStatus();
      });
}

// The sentences in videos' subtitles. Thread-safe.
class Subtitles {
 public:
  explicit Subtitles(const TranscriptStore& store) : store_(store) {}

  void Set(FrameClock& clock, const Column& frames, Texts& texts, Faults& faults) {
    clock.ForEachVideo(
        frames, HasSubtitles, faults,
        [&](const Video& video, const Rows& rows, std::span<const double> times) -> absl::Status {
          ASSIGN_OR_RETURN(const auto sentences,
                           held_.Get(video.transcript, [&] { return Load(video); }));
          for (std::size_t i = 0; i < rows.size(); ++i) texts.Set(rows[i], sentences->At(times[i]));
          return absl::OkStatus();
        });
  }

 private:
  absl::StatusOr<CueTrack> Load(const Video& video) const {
    ASSIGN_OR_RETURN(const Cues cues, store_.Read(video));
    return CueTrack(Sentences(Unroll(cues)));
  }

  const TranscriptStore& store_;
  LruCache<std::string, CueTrack> held_{kTranscriptsHeld};  // By digest.
};

absl::StatusOr<ExprList> FrameArgument(const CallSite& site) {
  ASSIGN_OR_RETURN(const ExprList args, ModelArguments(site, {{"frame", Type::Image()}}, {}));
  return ExprList{FrameOf(args[0])};
}

manifest::TaskFields ReadSpeechManifest(const manifest::Json& json) {
  using manifest::InRange;
  const manifest::Json& tokens = json.at("tokens");
  const int count = InRange(tokens, "count", 2, 1 << 20);
  const auto one = [&](const char* key) { return InRange(tokens, key, 0, count - 1); };
  const auto several = [&](const char* key) {
    std::vector<int> list;
    for (const manifest::Json& token : tokens.value(key, manifest::Json::array()))
      list.push_back(InRange({{key, token}}, key, 0, count - 1));
    return list;
  };
  SpeechSettings settings{.mel_bands = InRange(json, "mel_bands", 1, 256),
                          .max_tokens = InRange(json, "max_tokens", 8, 4096),
                          .token_count = count,
                          .start = one("start"),
                          .end = one("end"),
                          .no_speech = one("no_speech"),
                          .first_time = one("first_time"),
                          .never = several("never"),
                          .languages = several("languages")};
  if (!settings.languages.empty()) settings.transcribe = one("transcribe");
  manifest::Require(settings.end < settings.first_time, "end must come before first_time");
  return {.settings = settings, .graphs = {"encoder", "decoder"}, .files = {"words"}};
}

// (block of sound) -> the cues in it.
absl::StatusOr<LoadedModel> LoadSpeechModel(const ModelPackage& package, const Gpus&) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Whisper> whisper, Whisper::Load(package));
  return RowByRow([whisper](const CallInput& input, std::size_t row) -> absl::StatusOr<Value> {
    ASSIGN_OR_RETURN(const Cues cues,
                     whisper->Transcribe(input.sounds[row].samples, input.cancelled));
    return ToValue(cues);
  });
}

// `name(frame)`: the sentence that the model hears, whatever subtitles there are.
// NOLINTNEXTLINE(performance-unnecessary-value-param): every task binds by this signature.
absl::StatusOr<ExprPtr> BindSpeechModel(const ModelEntry& model, CallSite site,
                                        const ModelContext& context) {
  ASSIGN_OR_RETURN(const ExprList args, FrameArgument(site));
  ASSIGN_OR_RETURN(const ExprPtr heard, HeardIn(args[0], HasSound, model, context));
  return ScalarExpr(
      "sentence_heard", Type::Text(), {args[0], heard},
      [clock = context.clock](std::span<const Column> given, std::size_t size, Faults& faults) {
        Texts texts(size);
        SetFromSound(*clock, given[0].Broadcast(size), given[1].Broadcast(size), HasSound, texts,
                     faults);
        return std::move(texts).Finish();
      });
}

ModelTask SpeechTask() {
  return {
      .name = "speech",
      .schema = {{kOnnx, kTorchScript}, ReadSpeechManifest},
      .function = {.parameters = {{"block", Type::Audio()}},
                   .returns = CuesType(),
                   .load = LoadSpeechModel,
                   .by_block = true},
      .bind = BindSpeechModel,
      .builtin = kSentenceSegment,
      .default_models = {{"hf://openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb"}}};
}

const bool kSpeechRegistered = RegisterModelTask(9, SpeechTask);

}  // namespace

absl::StatusOr<ExprPtr> BindSentenceSegment(const CallSite& site, const ModelContext& context) {
  ASSIGN_OR_RETURN(ExprList args, FrameArgument(site));
  const auto needs_model = [](const Table* table) {
    return std::ranges::any_of(table->videos, HasSoundAlone);
  };
  if (std::ranges::any_of(context.tables, needs_model)) {
    ASSIGN_OR_RETURN(const ModelEntry model, context.model_for(kSentenceSegment));
    ASSIGN_OR_RETURN(const ExprPtr heard, HeardIn(args[0], HasSoundAlone, model, context));
    args.push_back(heard);
  }
  const auto kernel = [clock = context.clock,
                       subtitles = std::make_shared<Subtitles>(context.transcripts)](
                          std::span<const Column> given, std::size_t size, Faults& faults) {
    const Column frames = given[0].Broadcast(size);
    Texts texts(size);
    subtitles->Set(*clock, frames, texts, faults);
    if (given.size() > 1)
      SetFromSound(*clock, frames, given[1].Broadcast(size), HasSoundAlone, texts, faults);
    return std::move(texts).Finish();
  };
  return ScalarExpr("sentence", Type::Text(), std::move(args), kernel);
}

}  // namespace viva
