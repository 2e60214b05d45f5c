#include "engine/preparer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/column_builder.h"
#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/eval/subplan_runner.h"
#include "plan/nodes.h"
#include "video/photos.h"
#include "video/video_source.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

constexpr std::size_t kMostFramesOfAClip = 16;

using Pictures = std::map<std::string, FramePtr, std::less<>>;  // By the hash of their pixels.

// Applies a function of an image to pictures that are in no table, which are passed as hashes.
class OnPictures final : public Function {
 public:
  OnPictures(const BoundExpr& call, std::shared_ptr<const Pictures> pictures)
      : Function(ByValue(call.function->signature())),
        call_(call),
        pictures_(std::move(pictures)) {}

  absl::Status Prepare() override { return call_.function->Prepare(); }

 private:
  static Signature ByValue(Signature signature) {
    signature.by_value = true;
    signature.encoder = nullptr;  // The function encodes the pictures that it is given.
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

  const BoundExpr call_;
  const std::shared_ptr<const Pictures> pictures_;
};

// Frames evenly spread among those of `rows` that the window shows.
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

// Runs an embedding function on a sentence, a picture or a clip, through the cache.
class Embedder {
 public:
  explicit Embedder(QueryContext context) : context_(std::move(context)) {}

  absl::StatusOr<Example> Embed(const ExprPtr& embedder, const Value& example) {
    if (example.Is<std::string>())
      return Run(embedder, Column::Repeat(Type::Text(), example, 1), {0});
    if (example.Is<Image>()) return OfPictures(embedder, {FrameOf(example.As<Image>())}, {0});
    if (example.Is<FrameRef>()) return OfFrame(embedder, example.As<FrameRef>());
    const auto& clip = example.As<Window>();
    const auto [video, fps] = FindSource(clip.video);
    OpenedFile file;
    if (video) {
      RETURN_IF_ERROR(CheckHasPicture(video->segment));
      RETURN_IF_ERROR(CheckUnchanged(*video, context_.video_source()));
      ASSIGN_OR_RETURN(file.timeline, LoadTimeline(*video, context_.video_source()));
    } else {
      ASSIGN_OR_RETURN(file, OpenMedia(clip.video, context_.video_source()));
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

 private:
  // The video at `path` and its table's rate, so that an example's frames are rows and are cached.
  std::pair<const Video*, std::optional<double>> FindSource(const std::string& path) const {
    const std::string absolute = std::filesystem::absolute(path).lexically_normal();
    for (const Table& table : context_.catalog()->tables) {
      const auto video = std::ranges::find(table.videos, absolute, &Video::source);
      if (video != table.videos.end()) return {&*video, table.fps};
    }
    return {};
  }

  absl::StatusOr<Example> OfFrame(const ExprPtr& embedder, const FrameRef& frame) {
    const Video* video = context_.catalog()->FindVideo(frame.video_id);
    if (!video || frame.frame_number < 0 || frame.frame_number >= video->segment.frames)
      return QueryError("its video is no longer in the database as it was");
    RETURN_IF_ERROR(CheckHasPicture(video->segment));
    const std::function<ExprPtr(const ExprPtr&)> edit = [&](const ExprPtr& expr) -> ExprPtr {
      if (!expr->reads_pixels() || frame.edits.empty()) return nullptr;
      BoundExpr call = *expr;
      for (ExprPtr& arg : call.args) arg = Rewrite(arg, edit);
      return WithEdits(std::move(call), ConstantExpr(Type::Text(), frame.edits));
    };
    return Run(Rewrite(embedder, edit), Column::Repeat(Type::Image(), frame, 1), {0});
  }

  absl::StatusOr<Example> OfPictures(const ExprPtr& embedder, const std::vector<FramePtr>& frames,
                                     std::vector<double> offsets) {
    const auto pictures = std::make_shared<Pictures>();
    ColumnBuilder hashes(Type::Text());
    for (const FramePtr& frame : frames) {
      ASSIGN_OR_RETURN(const Image image, frame->ToImage());
      const std::string hash = PictureExpr(image)->name;
      (*pictures)[hash] = FrameOf(image);
      hashes.Append(hash);
    }
    const std::function<ExprPtr(const ExprPtr&)> by_hash = [&](const ExprPtr& expr) -> ExprPtr {
      if (expr->kind == BoundExpr::Kind::kInput) return InputExpr(0, {expr->name, Type::Text()});
      if (!expr->reads_pixels()) return nullptr;
      BoundExpr call = *expr;
      call.function = std::make_shared<OnPictures>(*expr, pictures);
      for (ExprPtr& arg : call.args) arg = Rewrite(arg, by_hash);
      return MakeBoundExpr(std::move(call));
    };
    return Run(Rewrite(embedder, by_hash), std::move(hashes).Finish(), std::move(offsets));
  }

  absl::StatusOr<Example> Run(const ExprPtr& embedder, const Column& inputs,
                              std::vector<double> offsets) {
    const auto frame_slot = IsImage(inputs.type()) ? std::optional<std::size_t>(0) : std::nullopt;
    ASSIGN_OR_RETURN(const Column vectors,
                     SubplanRunner(Standalone({.outputs = {embedder}}, frame_slot), context_)
                         .Run(Batch{inputs.size(), {inputs}}));
    if (vectors.has_nulls()) return QueryError("its vector is NULL");
    Example example{.offsets = std::move(offsets)};
    for (std::size_t row = 0; row < vectors.size(); ++row)
      example.vectors.push_back(vectors.Get(row).As<Value::Vector>());
    return example;
  }

  QueryContext context_;
};

}  // namespace

BindContext Preparer::ContextFor(BindMode mode, const ScannedTables& scanned) {
  return session_.BindContextFor(*context_.catalog(), scanned,
                                 mode == BindMode::kRun ? &prerequisites_ : nullptr);
}

// Nothing is prepared after a failure, since binding will stop there too.
bool Preparer::PrepareMissing() {
  const auto builtins = std::exchange(prerequisites_.missing_models, {});
  const auto examples = std::exchange(prerequisites_.missing_examples, {});
  for (const ModelBuiltin* builtin : builtins) {
    if (prerequisites_.models.contains(builtin)) continue;
    const auto& model = prerequisites_.models[builtin] = session_.functions().ModelFor(*builtin);
    if (!model.ok()) break;
  }
  // The examples were bound with stand-ins for the models that embed them.
  if (!builtins.empty()) return true;
  for (const auto& [key, embedder, example] : examples) {
    if (prerequisites_.examples.contains(key)) continue;
    absl::StatusOr<Example>& embedded = prerequisites_.examples[key] =
        Embedder(context_).Embed(embedder, example);
    context_.store().results.Commit().IgnoreError();  // The query reports a disk that is full.
    if (embedded.ok()) continue;
    const std::string name = example.Is<Window>() ? example.As<Window>().video : example.ToString();
    embedded = Prefixed(embedded.status(), "cannot use ", name, " as an example: ");
    break;
  }
  return !examples.empty();
}

}  // namespace viva
