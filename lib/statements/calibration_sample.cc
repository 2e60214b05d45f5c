#include "statements/calibration_sample.h"

#include "core/values.h"
#include "engine/preparer.h"
#include "functions/models/faces.h"
#include "functions/models/input_recorder.h"
#include "functions/models/model_task.h"
#include "plan/columns.h"
#include "video/frame_provider.h"
#include "video/photos.h"

namespace viva {
namespace {

constexpr std::size_t kMostPicturesListed = 4096;
constexpr std::size_t kMostRegionsRecorded =
    4;  // Of one frame, so that no crowd outweighs the rest.

}  // namespace

absl::StatusOr<FrameList> PicturesThroughout(const Table& table, QueryContext& context) {
  absl::flat_hash_map<std::int64_t, bool> has_picture;
  for (const Video& video : table.videos)
    has_picture[video.id] = CheckHasPicture(video.segment).ok();
  FrameList kept;
  std::int64_t seen = 0;
  std::int64_t stride = 1;
  const auto keep_some = [&](const Batch& batch) {
    for (const std::int64_t frame : batch.columns[0].data().ints) {
      if (!has_picture[FromHandle(frame).video_id] || seen++ % stride != 0) continue;
      kept.push_back(frame);
      if (kept.size() < kMostPicturesListed) continue;
      for (std::size_t i = 0; i < kMostPicturesListed / 2; ++i) kept[i] = kept[2 * i];
      kept.resize(kMostPicturesListed / 2);
      stride *= 2;
    }
    return absl::OkStatus();
  };
  QueryContext unmetered = context.Unmetered();
  RETURN_IF_ERROR(RunOver(table,
                          {.outputs = {InputExpr(kFrameSlot, FrameColumns(table)[kFrameSlot])}},
                          std::nullopt, unmetered, keep_some));
  return kept;
}

absl::StatusOr<CalibrationSample::Recorded> CalibrationSample::InputsOf(const ModelEntry& model) {
  const ModelFunctionSpec& spec = FindModelTask(model.task)->function;
  std::vector<Value> regions;
  if (TakesRegions(spec)) {
    const auto regions_given = [&](const ExprPtr& bound) {
      ExprPtr given;
      for (const ExprPtr& call : CallsIn({bound})) {
        if (call->function->signature().version == model.version) given = call->args[1];
      }
      return given;
    };
    ASSIGN_OR_RETURN(regions, Evaluate(model, regions_given));
  }
  ASSIGN_OR_RETURN(ModelPackage package, session_.functions().library().Find(model));
  ASSIGN_OR_RETURN(InputRecorder recorder, InputRecorder::Load(std::move(package), spec));
  // Frames are decoded in this process, even with a cluster, since it is here that they are needed.
  FrameProvider provider(std::make_shared<ReaderPool>(1), context_.video_source(),
                         context_.metrics);
  Recorded recorded;
  for (std::size_t row = 0; row < frames_.size(); ++row) {
    RETURN_IF_ERROR(context_.Poll());
    if (!regions.empty() && regions[row].is_null()) continue;
    const FrameRef wanted = FromHandle(frames_[row]);
    Frames decoded;
    FrameStream(provider, *context_.catalog()->FindVideo(wanted.video_id),
                {static_cast<std::uint32_t>(wanted.frame_number)})
        .ReadUntil(frames_[row], decoded, [&] { return context_.Poll(); });
    ASSIGN_OR_RETURN(const FramePtr frame, decoded.at(frames_[row]));
    if (!frame) continue;
    const Column found =
        regions.empty() ? Column() : Column::Repeat(Type::Vector(), regions[row], 1);
    ASSIGN_OR_RETURN(std::vector<Tensor> inputs,
                     regions.empty() ? recorder.Record(frame, nullptr, 1)
                                     : recorder.Record(frame, &found, kMostRegionsRecorded));
    if (!inputs.empty()) ++recorded.frames;
    std::ranges::move(inputs, std::back_inserter(recorded.inputs));
  }
  return recorded;
}

absl::StatusOr<std::vector<Value>> CalibrationSample::ResultsOf(const ModelEntry& model) {
  return Evaluate(model, [](const ExprPtr& bound) {
    return WithoutRecognition(bound, /*is_anyone_enrolled=*/false);
  });
}

absl::StatusOr<std::vector<Value>> CalibrationSample::Evaluate(
    const ModelEntry& model, absl::FunctionRef<ExprPtr(const ExprPtr&)> choose) {
  // The model is bound as if it had been created, and as if nobody were enrolled with another.
  const auto catalog = std::make_shared<Catalog>(*context_.catalog());
  catalog->models.push_back(model);
  catalog->faces.clear();
  const QueryContext binding = session_.ContextFor(catalog);
  Preparer binder(session_, binding);
  const BindContext bind_context = binder.ContextFor(BindMode::kRun);
  ASSIGN_OR_RETURN(const ExprPtr bound, binder.Prepared([&] {
    return BindOn(table_, Call(model.name, {Col("frame")}), bind_context);
  }));
  std::vector<Value> values;
  const auto collect = [&](const Batch& batch) {
    for (std::size_t row = 0; row < batch.size; ++row) values.push_back(batch.columns[0].Get(row));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(RunOver(table_, {.outputs = {choose(bound)}}, frames_, context_, collect));
  return values;
}

}  // namespace viva
