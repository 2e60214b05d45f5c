#include "functions/speech.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "core/column_builder.h"
#include "core/images.h"
#include "functions/sentences.h"
#include "model/whisper.h"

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
absl::StatusOr<TermPtr> HeardIn(const TermPtr& frame, Listens listens, const ModelEntry& model,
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
  return context.Call(model, {ScalarTerm(name, Type::Audio(), {frame}, blocks)});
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
  Recent<std::string, CueTrack> held_{kTranscriptsHeld};  // By digest.
};

absl::StatusOr<Terms> FrameArgument(const CallSite& site) {
  ASSIGN_OR_RETURN(const Terms args, ModelArguments(site, {{"frame", Type::Image()}}, {}));
  return Terms{FrameOf(args[0])};
}

}  // namespace

absl::StatusOr<LoadedModel> LoadSpeechModel(const ModelPackage& package) {
  ASSIGN_OR_RETURN(const std::shared_ptr<const Whisper> whisper, Whisper::Load(package));
  return [whisper](const CallInput& input) -> absl::StatusOr<std::vector<Value>> {
    std::vector<Value> heard;
    for (const Audio& block : input.sounds) {
      ASSIGN_OR_RETURN(const Cues cues, whisper->Transcribe(block.samples, input.cancelled));
      heard.push_back(ToValue(cues));
    }
    return heard;
  };
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): every task binds by this signature.
absl::StatusOr<TermPtr> BindSpeechModel(const ModelEntry& model, CallSite site,
                                        const ModelContext& context) {
  ASSIGN_OR_RETURN(const Terms args, FrameArgument(site));
  ASSIGN_OR_RETURN(const TermPtr heard, HeardIn(args[0], HasSound, model, context));
  return ScalarTerm(
      "sentence_heard", Type::Text(), {args[0], heard},
      [clock = context.clock](std::span<const Column> given, std::size_t size, Faults& faults) {
        Texts texts(size);
        SetFromSound(*clock, given[0].Broadcast(size), given[1].Broadcast(size), HasSound, texts,
                     faults);
        return std::move(texts).Finish();
      });
}

absl::StatusOr<TermPtr> BindSentenceSegment(const CallSite& site, const ModelContext& context) {
  ASSIGN_OR_RETURN(Terms args, FrameArgument(site));
  const auto needs_model = [](const Table* table) {
    return std::ranges::any_of(table->videos, HasSoundAlone);
  };
  if (std::ranges::any_of(context.tables, needs_model)) {
    ASSIGN_OR_RETURN(const ModelEntry model, context.model_for(kSentenceSegment));
    ASSIGN_OR_RETURN(const TermPtr heard, HeardIn(args[0], HasSoundAlone, model, context));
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
  return ScalarTerm("sentence", Type::Text(), std::move(args), kernel);
}

}  // namespace viva
