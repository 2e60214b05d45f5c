#include "database/example_embedder.h"

#include <map>

#include "core/column_builder.h"
#include "core/images.h"
#include "core/status.h"
#include "database/photos.h"
#include "exec/asker.h"
#include "exec/video_access.h"
#include "functions/examples.h"
#include "plan/steps.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

constexpr std::size_t kMostFramesOfAClip = 16;

using Pictures = std::map<std::string, FramePtr, std::less<>>;  // By the hash of their pixels.

// A function of an image, on pictures that are in no table. It is given their hashes instead.
class OnPictures final : public Function {
 public:
  OnPictures(const Term& call, std::shared_ptr<const Pictures> pictures)
      : Function(ByValue(call.function->signature())),
        call_(call),
        pictures_(std::move(pictures)) {}

  absl::Status Prepare() override { return call_.function->Prepare(); }

 private:
  static Signature ByValue(Signature signature) {
    signature.by_value = true;
    return signature;
  }

  absl::StatusOr<std::vector<Value>> Compute(const CallInput& given) override {
    CallInput input = given;
    for (std::size_t i = 0; i < call_.args.size(); ++i) {
      if (!IsImage(call_.args[i]->type)) continue;
      for (std::size_t row = input.frames.size(); row < input.size; ++row)
        input.frames.push_back(pictures_->find(given.arguments[i].Text(row))->second);
      input.arguments[i] = Column::Repeat(Type::Image(), {}, input.size);
    }
    double seconds = 0;
    ASSIGN_OR_RETURN(const Column results, call_.function->Call(input, seconds));
    std::vector<Value> values;
    for (std::size_t row = 0; row < input.size; ++row) values.push_back(results.Get(row));
    return values;
  }

  const Term call_;
  const std::shared_ptr<const Pictures> pictures_;
};

// Evenly spread among those of `rows` that the window shows.
absl::StatusOr<Rows> FramesOfClip(const Timeline& timeline, const Rows& rows, const Window& clip) {
  const double duration = timeline.Time(timeline.frames());
  if (!(clip.start >= 0 && clip.start <= duration && clip.start <= clip.end))
    return QueryError("a window of it must start between 0 and ", duration,
                      " seconds, and before it ends");
  const auto time = [&](std::uint32_t frame) { return timeline.Time(frame); };
  const auto first = std::prev(std::ranges::upper_bound(rows, clip.start + kTimeSlack, {}, time));
  const std::span shown(
      first, std::ranges::lower_bound(first + 1, rows.end(), clip.end - kTimeSlack, {}, time));
  const std::size_t count = std::min(shown.size(), kMostFramesOfAClip);
  Rows chosen;
  for (std::size_t i = 0; i < count; ++i)
    chosen.push_back(shown[i * (shown.size() - 1) / std::max<std::size_t>(1, count - 1)]);
  return chosen;
}

class Embedder {
 public:
  explicit Embedder(QueryContext context) : context_(std::move(context)) {}

  absl::StatusOr<Example> operator()(const TermPtr& embedder, const Value& example) {
    const std::string key = embedder->id + IdOfExample(example);
    if (!done_.contains(key)) {
      absl::StatusOr<Example> embedded = Embed(embedder, example);
      context_.store.results.Commit().IgnoreError();  // The query reports a disk that is full.
      const std::string name =
          example.Is<Window>() ? example.As<Window>().video : example.ToString();
      RETURN_IF_ERROR(Prefixed(embedded.status(), "cannot use ", name, " as an example: "));
      done_[key] = *std::move(embedded);
    }
    return done_[key];
  }

 private:
  absl::StatusOr<Example> Embed(const TermPtr& embedder, const Value& example) {
    if (example.Is<std::string>())
      return Run(embedder, Column::Repeat(Type::Text(), example, 1), {0});
    if (example.Is<Image>()) return OfPictures(embedder, {FrameOf(example.As<Image>())}, {0});
    if (example.Is<FrameRef>()) return OfFrame(embedder, example.As<FrameRef>());
    const auto& clip = example.As<Window>();
    const auto [video, fps] = FindSource(clip.video);
    OpenedFile file;
    if (video) {
      RETURN_IF_ERROR(CheckUnchanged(*video, context_.archive));
      ASSIGN_OR_RETURN(file.timeline, LoadTimeline(*video, context_.archive));
    } else {
      ASSIGN_OR_RETURN(file, OpenMedia(clip.video, context_.archive));
    }
    const Timeline& timeline = file.timeline;
    ASSIGN_OR_RETURN(
        const Rows frames,
        FramesOfClip(timeline, fps ? timeline.Sample(*fps) : RowRange(0, timeline.frames()), clip));
    std::vector<double> offsets;
    std::vector<std::int64_t> handles;
    for (const std::uint32_t frame : frames) {
      offsets.push_back(timeline.Time(frame) - timeline.Time(frames[0]));
      handles.push_back(ToHandle({video ? video->id : 0, frame}));
    }
    if (video) return Run(embedder, Column::Of(Type::Image(), handles), offsets);
    file.reader->Plan(frames);
    std::vector<FramePtr> pictures;
    while (pictures.size() < frames.size()) {
      ASSIGN_OR_RETURN(const FrameReader::Decoded decoded, file.reader->Next());
      if (!decoded.frame) return MediaError("it is damaged");
      pictures.push_back(decoded.frame);
    }
    return OfPictures(embedder, pictures, offsets);
  }

  // With the rate of its table, so that the example's frames are rows, and may be cached.
  std::pair<const Video*, std::optional<double>> FindSource(const std::string& path) const {
    const std::string absolute = std::filesystem::absolute(path).lexically_normal();
    for (const Table& table : context_.catalog->tables) {
      const auto video = std::ranges::find(table.videos, absolute, &Video::source);
      if (video != table.videos.end()) return {&*video, table.fps};
    }
    return {};
  }

  absl::StatusOr<Example> OfFrame(const TermPtr& embedder, const FrameRef& frame) {
    const Video* video = context_.catalog->FindVideo(frame.video_id);
    if (!video || frame.frame_number < 0 || frame.frame_number >= video->segment.frames)
      return QueryError("its video is no longer in the database as it was");
    const std::function<TermPtr(const TermPtr&)> edit = [&](const TermPtr& term) -> TermPtr {
      if (!term->reads_pixels() || frame.edits.empty()) return nullptr;
      Term call = *term;
      for (TermPtr& arg : call.args) arg = Rewrite(arg, edit);
      return WithEdits(std::move(call), ConstantTerm(Type::Text(), frame.edits));
    };
    return Run(Rewrite(embedder, edit), Column::Repeat(Type::Image(), frame, 1), {0});
  }

  absl::StatusOr<Example> OfPictures(const TermPtr& embedder, const std::vector<FramePtr>& frames,
                                     std::vector<double> offsets) {
    const auto pictures = std::make_shared<Pictures>();
    ColumnBuilder hashes(Type::Text());
    for (const FramePtr& frame : frames) {
      ASSIGN_OR_RETURN(const Image image, frame->ToImage());
      const std::string hash = PictureTerm(image)->name;
      (*pictures)[hash] = FrameOf(image);
      hashes.Append(hash);
    }
    const std::function<TermPtr(const TermPtr&)> by_hash = [&](const TermPtr& term) -> TermPtr {
      if (term->kind == Term::Kind::kInput) return InputTerm(0, {term->name, Type::Text()});
      if (!term->reads_pixels()) return nullptr;
      Term call = *term;
      call.function = std::make_shared<OnPictures>(*term, pictures);
      for (TermPtr& arg : call.args) arg = Rewrite(arg, by_hash);
      return MakeTerm(std::move(call));
    };
    return Run(Rewrite(embedder, by_hash), std::move(hashes).Finish(), std::move(offsets));
  }

  absl::StatusOr<Example> Run(const TermPtr& embedder, const Column& inputs,
                              std::vector<double> offsets) {
    const auto frame_slot = IsImage(inputs.type()) ? std::optional<std::size_t>(0) : std::nullopt;
    ASSIGN_OR_RETURN(const Column vectors,
                     Asker(Standalone({.outputs = {embedder}}, frame_slot), context_)
                         .Ask(Batch{inputs.size(), {inputs}}));
    if (vectors.has_nulls()) return QueryError("its vector is NULL");
    Example example{.offsets = std::move(offsets)};
    for (std::size_t row = 0; row < vectors.size(); ++row)
      example.vectors.push_back(vectors.Get(row).As<Value::Vector>());
    return example;
  }

  QueryContext context_;
  std::map<std::string, Example> done_;
};

}  // namespace

ExampleEmbedder MakeExampleEmbedder(const QueryContext& context) {
  return [embedder = std::make_shared<Embedder>(context)](
             const TermPtr& term, const Value& example) { return (*embedder)(term, example); };
}

}  // namespace viva
