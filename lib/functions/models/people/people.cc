#include "functions/models/people/people.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/detection.h"
#include "core/values.h"
#include "core/vectors.h"
#include "functions/aggregate/accumulators.h"
#include "functions/coercion.h"
#include "functions/detection_rows.h"
#include "functions/kernels.h"
#include "functions/models/faces.h"
#include "functions/models/people/face_samples.h"
#include "functions/models/people/persons.h"
#include "functions/scalar/min_score.h"
#include "functions/video/frame_clock.h"

namespace viva {
namespace {

// The arguments that "frames to embed" and "people of" share. The binding adds the last three.
enum FaceArgument : std::uint8_t {
  kFaceFrame,
  kFaceTime,
  kFaceDuration,
  kFacesFound,
  kFaceTrackIds,
  kFaceEmbeddings,
  kFacePicture,
  kFaceMinScore,
  kFaceMinSimilarity,
  kFaceOwnArguments,
};

constexpr std::int64_t kNoFaceTrack = -1;

// For each of the faces, the one of `detections` that lies at it, if any does.
std::vector<const Detection*> DetectionsOfFaces(std::span<const Face> faces,
                                                std::span<const Detection> detections) {
  std::vector<Box> boxes;
  for (const Face& face : faces) boxes.push_back(Clipped(face.box));
  std::vector<const Detection*> matches(faces.size());
  for (const Detection& detection : detections) {
    const std::optional<std::size_t> place = FaceAt(detection.box, boxes);
    if (place && !matches[*place]) matches[*place] = &detection;
  }
  return matches;
}

// The track of each packed face in args[0], by the tracked detections in args[1].
Column FaceTrackIds(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  std::vector<std::uint32_t> offsets = {0};
  std::vector<std::int64_t> ids;
  for (std::size_t row = 0; row < size; ++row) {
    const std::vector<Detection> tracked = DetectionsInRow(args[1], RowIn(args[1], row));
    for (const Detection* match :
         DetectionsOfFaces(UnpackFaces(args[0], RowIn(args[0], row)), tracked))
      ids.push_back(match ? match->track_id.value_or(kNoFaceTrack) : kNoFaceTrack);
    offsets.push_back(ids.size());
  }
  return Column({.type = Type::List(Type::BigInt()),
                 .size = size,
                 .offsets = std::move(offsets),
                 .children = {Column::Of(Type::BigInt(), std::move(ids))}});
}

// The width, the height and the number of frames of a frame's video.
ExprPtr PictureFactsExpr(const ExprPtr& frame, const Catalog& catalog) {
  const Type type = Type::Struct(
      {{"width", Type::BigInt()}, {"height", Type::BigInt()}, {"frames", Type::BigInt()}});
  const auto facts = [&catalog, type](std::span<const Column> args, std::size_t size, Faults&) {
    std::array<std::vector<std::int64_t>, 3> fields;
    for (std::size_t row = 0; row < size; ++row) {
      const Video* video =
          catalog.FindVideo(FromHandle(args[0].data().ints[RowIn(args[0], row)]).video_id);
      fields[0].push_back(video ? video->segment.width : 1);
      fields[1].push_back(video ? video->segment.height : 1);
      fields[2].push_back(video ? video->segment.frames : 0);
    }
    std::vector<Column> columns;
    for (auto& field : fields) columns.push_back(Column::Of(Type::BigInt(), std::move(field)));
    return Column::Struct(type, std::move(columns));
  };
  return ScalarExpr("picture facts", type, {frame}, facts);
}

// The durations of rows, less any pause in the recording.
ExprPtr RecordedSecondsExpr(const ExprPtr& frame, const ExprPtr& duration,
                            const std::shared_ptr<FrameClock>& clock) {
  const auto cut = [clock](std::span<const Column> args, std::size_t size, Faults& faults) {
    const Column frames = args[0].Broadcast(size);
    Column::Data seconds = args[1].Broadcast(size).data();
    clock->ForEachVideo(
        frames, [](const Video& video) { return video.segment.frames > 1; }, faults,
        [&](const Video& video, const Rows& rows, std::span<const double> times) -> absl::Status {
          ASSIGN_OR_RETURN(const auto timeline, clock->TimelineOf(video));
          for (std::size_t i = 0; i < rows.size(); ++i) {
            const double end = times[i] + seconds.doubles[rows[i]];
            const double recorded =
                timeline->EndBeforePause(FromHandle(frames.data().ints[rows[i]]).frame_number, end);
            if (recorded < end) seconds.doubles[rows[i]] = recorded - times[i];
          }
          return absl::OkStatus();
        });
    return Column(std::move(seconds));
  };
  return ScalarExpr("recorded seconds", Type::Double(), {frame, duration}, cut);
}

// A row's faces, each with its track.
std::vector<std::pair<FaceSighting, std::int64_t>> FacesInRow(std::span<const Column> args,
                                                              std::size_t row) {
  const auto is_null = [row](const Column& arg) { return arg.IsNull(row); };
  if (std::ranges::any_of(args.first(kFaceEmbeddings), is_null)) return {};
  const auto fact = [&](std::size_t i) { return args[kFacePicture].child(i).data().ints[row]; };
  const double time = args[kFaceTime].data().doubles[row];
  const FaceRow seen_in{args[kFaceFrame].data().ints[row],
                        time,
                        time + args[kFaceDuration].data().doubles[row],
                        static_cast<int>(fact(0)),
                        static_cast<int>(fact(1)),
                        fact(2) == 1};
  const std::vector<Face> faces = UnpackFaces(args[kFacesFound], row);
  const std::vector<std::uint32_t>& offsets = args[kFaceTrackIds].data().offsets;
  const std::span ids = std::span(args[kFaceTrackIds].child(0).data().ints)
                            .subspan(offsets[row], offsets[row + 1] - offsets[row]);
  const std::span<const double> numbers = is_null(args[kFaceEmbeddings])
                                              ? std::span<const double>()
                                              : NumbersAt(args[kFaceEmbeddings], row);
  std::vector<std::pair<FaceSighting, std::int64_t>> sightings;
  for (std::size_t i = 0; i < faces.size(); ++i) {
    const std::size_t size = numbers.size() / faces.size();
    const std::span own = numbers.subspan(i * size, size);
    const auto crowds = [&, portrait = PortraitBox(faces[i].box)](const Face& other) {
      return &other != &faces[i] && Iou(portrait, other.box) > 0;
    };
    sightings.emplace_back(
        FaceSighting{
            seen_in, faces[i], {own.begin(), own.end()}, std::ranges::any_of(faces, crowds)},
        i < ids.size() ? ids[i] : kNoFaceTrack);
  }
  return sightings;
}

// Over the rows of one video. Its own argument is the number of rounds of embedding before it.
absl::StatusOr<Column> FramesToEmbed(std::span<const Column> args,
                                     absl::FunctionRef<absl::Status()> poll) {
  const double least = args[kFaceMinSimilarity].data().doubles[0];
  const std::int64_t round = args[kFaceOwnArguments].data().ints[0];
  const std::size_t size = args[kFaceFrame].size();
  FaceTracks tracks;
  InterruptCounter check_interrupt;
  for (std::size_t row = 0; row < size; ++row) {
    check_interrupt();
    for (auto& [sighting, id] : FacesInRow(args, row))
      tracks.Add(std::move(sighting), {id, ""}, args[kFaceMinScore].data().doubles[0]);
  }
  FrameSet frames;
  for (const auto& [track, label] : tracks.Take()) {
    RETURN_IF_ERROR(poll());
    round == 0 ? ChooseFaceSamples(track, frames)
               : NarrowFaceChanges(track, least, /*is_last=*/round > 1, frames);
  }
  Column::Data chosen{.type = Type::Boolean(), .size = size};
  for (std::size_t row = 0; row < size; ++row) {
    chosen.bools.push_back(args[kFaceEmbeddings].IsNull(row) &&
                           frames.contains(args[kFaceFrame].data().ints[row]));
  }
  return Column(std::move(chosen));
}

// Its own arguments are the video, and the row's faces if they are corrected. It holds the
// sightings of one video at a time.
class PeopleAggregate {
 public:
  static constexpr bool kTakesNulls = true;

  PeopleAggregate(std::shared_ptr<const Gallery> gallery, double min_score, double least)
      : gallery_(std::move(gallery)), min_score_(min_score), least_(least) {}

  void Add(std::span<const Column> args, std::size_t row) {
    auto sightings = FacesInRow(args, row);
    if (sightings.empty() || args[kFaceOwnArguments].IsNull(row)) return;
    if (const std::string_view video = args[kFaceOwnArguments].Text(row); video != video_) {
      EndVideo();
      video_ = video;
    }
    const Column& corrections = args[kFaceOwnArguments + 1];
    const std::vector<Detection> corrected = DetectionsInRow(corrections, row);
    const std::vector<const Detection*> matches =
        DetectionsOfFaces(UnpackFaces(args[kFacesFound], row), corrected);
    for (std::size_t i = 0; i < sightings.size(); ++i) {
      auto& [sighting, id] = sightings[i];
      if (!corrections.IsNull(row) && !matches[i]) continue;
      const bool is_relabelled = matches[i] && matches[i]->label != LabelOf(sighting);
      tracks_.Add(std::move(sighting), {id, is_relabelled ? matches[i]->label : ""}, min_score_);
    }
  }

  absl::StatusOr<Value> Finish() const {
    EndVideo();
    for (const FaceTracklet& tracklet : tracklets_) {
      if (tracklet.embedding.size() != tracklets_[0].embedding.size())
        return MixedVectors(tracklets_[0].embedding.size(), tracklet.embedding.size());
    }
    Value::List people;
    for (const auto& [name, face, windows] : GroupIntoPersons(tracklets_, *gallery_, least_)) {
      double seconds = 0;
      for (const Window& window : windows) seconds += window.end - window.start;
      people.emplace_back(Value::Struct{
          .values = {people.size() + 1, name ? Value(*name) : Value(), FromHandle(face->row.frame),
                     BoxStructOf(PortraitBox(face->face.box)), seconds,
                     Value::List(windows.begin(), windows.end())}});
    }
    return people;
  }

 private:
  const std::string& LabelOf(const FaceSighting& sighting) const {
    return (*gallery_->names())[gallery_->Identify(sighting.embedding, 1, least_)[0]];
  }

  void EndVideo() const {
    InterruptCounter check_interrupt;
    for (const auto& [track, label] : tracks_.Take()) {
      check_interrupt();
      for (const std::span<const FaceSighting> part : SplitByPerson(track, least_))
        tracklets_.emplace_back(part, video_, label);
    }
  }

  std::shared_ptr<const Gallery> gallery_;
  double min_score_;
  double least_;
  std::string video_;
  // Finish ends the last video.
  mutable FaceTracks tracks_;
  mutable std::vector<FaceTracklet> tracklets_;
};

// Checks the options, and gives the arguments of FaceArgument and then the call's `own`.
absl::StatusOr<ExprList> FaceArgumentsOf(CallSite& site, const std::vector<Type>& own,
                                         const ModelContext& context) {
  ASSIGN_OR_RETURN(const ModelEntry detector, context.model_for(kFaceDetection));
  ASSIGN_OR_RETURN(const ModelEntry recognizer, context.model_for(kFaceRecognition));
  ASSIGN_OR_RETURN(const auto score, TakeThreshold("min_score", detector, site));
  ASSIGN_OR_RETURN(const auto similarity, TakeThreshold("min_similarity", recognizer, site));
  if (!site.named.empty()) {
    return UnknownName("parameter", site.named.begin()->first,
                       std::vector<std::string>{"min_score", "min_similarity"});
  }
  std::vector<Type> types = {
      Type::Image(), Type::Double(), Type::Double(), Type::Vector(), Type::List(Type::BigInt()),
      Type::Vector()};
  types.insert(types.end(), own.begin(), own.end());
  ASSIGN_OR_RETURN(ExprList args, CoerceArguments(site, types.size(), types));
  if (args[kFaceFrame]->type != Type::Image()) return WrongTypes(site);
  args[kFaceDuration] = RecordedSecondsExpr(args[kFaceFrame], args[kFaceDuration], context.clock);
  args.insert(args.begin() + kFacePicture, {PictureFactsExpr(args[kFaceFrame], context.catalog),
                                            ConstantExpr(Type::Double(), score.value_or(0)),
                                            ConstantExpr(Type::Double(), similarity.value_or(1))});
  return args;
}

absl::StatusOr<ExprPtr> BindFramesToEmbed(CallSite site, const ModelContext& context) {
  site.has_over = false;
  ASSIGN_OR_RETURN(const ExprList args, FaceArgumentsOf(site, {Type::BigInt()}, context));
  return MakeBoundExpr({.kind = BoundExpr::Kind::kOver,
                        .type = Type::Boolean(),
                        .name = site.name,
                        .args = args,
                        .over = {.function = OverClause::Function::kWhole,
                                 .arguments = args.size(),
                                 .whole = FramesToEmbed}});
}

absl::StatusOr<ExprPtr> BindPeopleOf(CallSite site, const ModelContext& context) {
  ASSIGN_OR_RETURN(site.args, FaceArgumentsOf(site, {Type::Text(), Type::Detections()}, context));
  ASSIGN_OR_RETURN(const ModelEntry recognizer, context.model_for(kFaceRecognition));
  ASSIGN_OR_RETURN(const auto gallery, GalleryFor(recognizer, context));
  const PeopleAggregate empty(gallery, site.args[kFaceMinScore]->value().As<double>(),
                              site.args[kFaceMinSimilarity]->value().As<double>());
  // The digest is an argument only so that the expression's id changes with the gallery.
  site.args.push_back(ConstantExpr(Type::Text(), "gallery " + gallery->digest()));
  const Type type = Type::List(Type::Struct({{"person", Type::BigInt()},
                                             {"name", Type::Text()},
                                             {"frame", Type::Image()},
                                             {"box", BoxStructType()},
                                             {"seconds", Type::Double()},
                                             {"windows", Type::List(Type::Window())}}));
  return Aggregate(0, kAnyNumber, [&](const CallSite& checked) {
    return AggregateOf(type, checked.args, empty);
  })(site);
}

// Binds the cached call of the model that serves `builtin`, with these types of arguments.
Binding FaceModelCall(std::string_view builtin, const std::vector<Type>& types,
                      const std::shared_ptr<const ModelContext>& context) {
  return [=](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(ExprList args, CoerceArguments(site, types.size(), types));
    ASSIGN_OR_RETURN(const ModelEntry model, context->model_for(builtin));
    return context->Call(model, std::move(args));
  };
}

}  // namespace

void AddPeople(const ModelContext& context, Registry& registry) {
  const auto models = std::make_shared<const ModelContext>(context);
  registry["packed faces"] = FaceModelCall(kFaceDetection, {Type::Image()}, models);
  registry["face embeddings"] =
      FaceModelCall(kFaceRecognition, {Type::Image(), Type::Vector()}, models);
  registry["face boxes"] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(const ExprList args, CoerceArguments(site, 1, {Type::Vector()}));
    if (args[0]->kind != BoundExpr::Kind::kCall) return WrongTypes(site);
    return FaceBoxesExpr(args[0]);
  };
  registry["face track ids"] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(ExprList args,
                     CoerceArguments(site, 2, {Type::Vector(), Type::TrackedDetections()}));
    return ScalarExpr(site.name, Type::List(Type::BigInt()), std::move(args), FaceTrackIds);
  };
  registry["frames to embed"] = [models](const CallSite& site) {
    return BindFramesToEmbed(site, *models);
  };
  registry["people of"] = [models](const CallSite& site) { return BindPeopleOf(site, *models); };
}

}  // namespace viva
