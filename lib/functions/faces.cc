#include "functions/faces.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/column_builder.h"
#include "core/status.h"
#include "core/values.h"
#include "core/vectors.h"
#include "functions/face_steps.h"
#include "functions/gallery.h"
#include "functions/kernels.h"
#include "functions/min_score.h"

namespace viva {
namespace {

// The scalars whose first argument has faces, and whose second has their embeddings.
constexpr const char* kNamedFaces = "named";
constexpr const char* kEmbeddingOfFace = "face_embedding";

enum DetectionField : std::uint8_t { kLabel, kScore, kBox };

Column Labels(std::vector<std::uint32_t> codes, std::shared_ptr<const Dictionary> dictionary) {
  return Column({.type = Type::Text(),
                 .size = codes.size(),
                 .codes = std::move(codes),
                 .dictionary = std::move(dictionary)});
}

Column Detections(std::vector<std::uint32_t> offsets, std::vector<std::uint8_t> valid,
                  std::vector<Column> fields) {
  return Column({.type = Type::Detections(),
                 .size = offsets.size() - 1,
                 .valid = std::move(valid),
                 .offsets = std::move(offsets),
                 .children = {Column::Struct(Type::Detection(), std::move(fields))}});
}

Box BoxAt(const Column& detections, std::size_t element) {
  const auto corner = [&](std::size_t i) {
    return detections.child(0).child(kBox).child(i).data().doubles[element];
  };
  return {corner(0), corner(1), corner(2), corner(3)};
}

// What the detector's step gave, as DETECTIONS of unknown people.
Column Boxes(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column found = args[0].Broadcast(size);
  std::vector<std::uint32_t> offsets = found.data().offsets;
  for (std::uint32_t& offset : offsets) offset /= kNumbersPerFace;
  const std::size_t faces = offsets.back();
  const auto field = [&](std::size_t place) {
    const std::vector<double>& numbers = found.child(0).data().doubles;
    std::vector<double> rounded(faces);
    for (std::size_t i = 0; i < faces; ++i) {
      const double number = std::clamp(numbers[i * kNumbersPerFace + place], 0.0, 1.0);
      rounded[i] = std::round(number * kScoreSteps) / kScoreSteps;
    }
    return Column::Of(std::move(rounded));
  };
  static const auto kUnknown = std::make_shared<const Dictionary>(1, std::string(kUnknownPerson));
  return Detections(std::move(offsets), found.data().valid,
                    {Labels(std::vector<std::uint32_t>(faces), kUnknown), field(0),
                     Column::Struct(Type::Detection().fields()[kBox].type,
                                    {field(1), field(2), field(3), field(4)})});
}

TermPtr BoxesTerm(const TermPtr& found) {
  return ScalarTerm("boxes", Type::Detections(), {found}, Boxes);
}

// The faces of args[0], named by their embeddings in args[1] at the least similarity in args[2].
Column Named(const Gallery& gallery, std::span<const Column> args, std::size_t size) {
  const Column faces = args[0].Broadcast(size);
  const Column embeddings = args[1].Broadcast(size);
  // A row may have its faces and still be waiting for their embeddings.
  std::vector<std::uint32_t> offsets = {0};
  Rows embedded;
  for (std::size_t row = 0; row < size; ++row) {
    for (auto i = faces.data().offsets[row];
         !embeddings.IsNull(row) && i < faces.data().offsets[row + 1]; ++i)
      embedded.push_back(i);
    offsets.push_back(embedded.size());
  }
  const std::vector<double>& numbers = embeddings.child(0).data().doubles;
  std::vector<std::uint32_t> persons =
      gallery.Identify(std::vector<float>(numbers.begin(), numbers.end()), embedded.size(),
                       args[2].data().doubles[0]);
  return Detections(
      std::move(offsets), AllValid(args, size),
      {Labels(std::move(persons), gallery.names()), faces.child(0).child(kScore).Take(embedded),
       faces.child(0).child(kBox).Take(embedded)});
}

// For each face of args[1], the emotion in args[0] that lies at its box.
Column EmotionsOf(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column emotions = args[0].Broadcast(size);
  const Column faces = args[1].Broadcast(size);
  std::vector<std::uint32_t> offsets = {0};
  Rows chosen_emotions;
  Rows chosen_faces;
  std::vector<Box> rated;
  for (std::size_t row = 0; row < size; ++row) {
    const std::uint32_t first = emotions.data().offsets[row];
    rated.clear();
    for (auto i = first; i < emotions.data().offsets[row + 1]; ++i)
      rated.push_back(BoxAt(emotions, i));
    for (auto i = faces.data().offsets[row]; i < faces.data().offsets[row + 1]; ++i) {
      if (faces.IsNull(row) || faces.child(0).IsNull(i)) continue;
      if (const std::optional<std::size_t> place = FaceAt(BoxAt(faces, i), rated)) {
        chosen_emotions.push_back(first + *place);
        chosen_faces.push_back(i);
      }
    }
    offsets.push_back(chosen_faces.size());
  }
  return Detections(std::move(offsets), AllValid(args, size),
                    {emotions.child(0).child(kLabel).Take(chosen_emotions),
                     emotions.child(0).child(kScore).Take(chosen_emotions),
                     faces.child(0).child(kBox).Take(chosen_faces)});
}

// Of the faces in args[0], whose embeddings are args[1]: that of the one at args[2], if that is
// given, and else of the first, if it scores at least so much.
Column EmbeddingOf(std::span<const Column> args, std::size_t size, double least) {
  ColumnBuilder chosen(Type::Vector());
  const std::vector<std::uint8_t> valid = AllValid(args, size);
  for (std::size_t row = 0; row < size; ++row) {
    const std::vector<Face> faces = valid.empty() || valid[row]
                                        ? UnpackFaces(args[0], RowIn(args[0], row))
                                        : std::vector<Face>();
    std::vector<Box> boxes;
    for (const Face& face : faces) boxes.push_back(Clipped(face.box));
    std::optional<std::size_t> place;
    if (!faces.empty() && args.size() > 2) {
      place = FaceAt(args[2].Get(RowIn(args[2], row)).As<Detection>().box, boxes);
    } else if (!faces.empty() && faces[0].score >= least) {
      place = 0;
    }
    const std::span all = NumbersAt(args[1], RowIn(args[1], row));
    const std::size_t width = place ? all.size() / faces.size() : 0;
    const std::span own = all.subspan(place.value_or(0) * width, width);
    chosen.Append(place ? Value::Vector(own.begin(), own.end()) : Value());
  }
  return std::move(chosen).Finish();
}

absl::Status EnrolledElsewhere(std::span<const std::string> people, const ModelEntry& recognizer) {
  constexpr std::size_t kMostShown = 5;
  return QueryError(
      recognizer.name, " is not the model that these people were enrolled with, so it cannot name ",
      "them: ", absl::StrJoin(people.first(std::min(kMostShown, people.size())), ", "),
      people.size() > kMostShown ? absl::StrCat(" and ", people.size() - kMostShown, " more") : "",
      ". Enroll them again while it serves ", kFaceRecognition, ", forget them, or go back to ",
      "the model that they were enrolled with");
}

}  // namespace

absl::StatusOr<TermPtr> BindFaces(const ModelEntry& model, CallSite site,
                                  const ModelContext& context) {
  const bool detects = model.task == kFaceDetectionTask;
  ASSIGN_OR_RETURN(const ModelEntry other,
                   context.model_for(detects ? kFaceRecognition : kFaceDetection));
  const ModelEntry& detector = detects ? model : other;
  const ModelEntry& recognizer = detects ? other : model;
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", detector, site));
  ASSIGN_OR_RETURN(const auto similarity, TakeThreshold("min_similarity", recognizer, site));
  ASSIGN_OR_RETURN(const Terms args, ModelArguments(site, {{"image", Type::Image()}},
                                                    {"min_score", "min_similarity"}));
  const auto gallery = std::make_shared<const Gallery>(context.catalog.faces, recognizer.version);
  if (context.runs && !gallery->left_out().empty())
    return EnrolledElsewhere(gallery->left_out(), recognizer);

  ASSIGN_OR_RETURN(const TermPtr found, context.Call(detector, {args[0]}));
  ASSIGN_OR_RETURN(const TermPtr embeddings, context.Call(recognizer, {args[0], found}));
  // The digest is an argument only so that the term's id follows the gallery.
  const TermPtr named = ScalarTerm(
      kNamedFaces, Type::Detections(),
      {BoxesTerm(found), embeddings, ConstantTerm(Type::Double(), similarity.value_or(1)),
       ConstantTerm(Type::Text(), "gallery " + gallery->digest())},
      [gallery](std::span<const Column> columns, std::size_t size, Faults&) {
        return Named(*gallery, columns, size);
      });
  return MinScoreTerm(named, least);
}

absl::StatusOr<TermPtr> BindForRedaction(const Binding& binding, const CallSite& site) {
  ASSIGN_OR_RETURN(const TermPtr term, binding(site));
  if (!term->IsScalar("min_score") || !term->args[0]->IsScalar(kNamedFaces)) return term;
  const TermPtr& named = term->args[0];
  const TermPtr& found = named->args[0]->args[0];
  if (found->kind != Term::Kind::kCall) return term;
  Term thorough = *found;
  thorough.args.insert(thorough.args.begin() + 1, ConstantTerm(Type::Text(), "every scale"));
  const TermPtr all = MakeTerm(std::move(thorough));
  return Rewrite(site.named.contains("min_score") ? term : named,
                 [&](const TermPtr& part) { return part->id == found->id ? all : nullptr; });
}

TermPtr WithoutRecognition(const TermPtr& detections, bool is_anyone_enrolled) {
  return Rewrite(detections, [&](const TermPtr& part) -> TermPtr {
    if (part->IsScalar(kNamedFaces)) return part->args[0];
    const bool ignores_labels =
        part->IsScalar("min_score") || part->IsScalar("list_concat") || part->IsScalar("LIST ||");
    return ignores_labels || !is_anyone_enrolled ? nullptr : part;
  });
}

Terms FacesEmbeddedBy(const TermPtr& term) {
  Terms faces;
  Walk(term, [&](const TermPtr& part) {
    if (part->IsScalar(kNamedFaces) || part->IsScalar(kEmbeddingOfFace))
      faces.push_back(part->args[0]);
  });
  return CallsIn(faces);
}

absl::StatusOr<TermPtr> BindEmotions(const ModelEntry& model, CallSite site,
                                     const ModelContext& context) {
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", model, site));
  ASSIGN_OR_RETURN(const Terms args,
                   ModelArguments(site, {{"image", Type::Image()}, {"faces", Type::Detections()}},
                                  {"min_score"}));
  ASSIGN_OR_RETURN(const ModelEntry detector, context.model_for(kFaceDetection));
  ASSIGN_OR_RETURN(const TermPtr found, context.Call(detector, {args[0]}));
  ASSIGN_OR_RETURN(const TermPtr emotions, context.Call(model, {args[0], found}));
  const TermPtr faces = args[1] ? args[1] : MinScoreTerm(BoxesTerm(found), detector.min_score);
  return MinScoreTerm(ScalarTerm("emotions_of", Type::Detections(), {emotions, faces}, EmotionsOf),
                      least.value_or(model.score_floor));
}

absl::StatusOr<TermPtr> BindFaceEmbedding(const CallSite& site, const ModelContext& context) {
  ASSIGN_OR_RETURN(
      const Terms args,
      ModelArguments(site, {{"image", Type::Image()}, {"face", Type::Detection()}}, {}));
  ASSIGN_OR_RETURN(const ModelEntry detector, context.model_for(kFaceDetection));
  ASSIGN_OR_RETURN(const ModelEntry recognizer, context.model_for(kFaceRecognition));
  ASSIGN_OR_RETURN(const TermPtr found, context.Call(detector, {args[0]}));
  ASSIGN_OR_RETURN(const TermPtr embeddings, context.Call(recognizer, {args[0], found}));
  Terms parts = {found, embeddings};
  if (args[1]) parts.push_back(args[1]);
  return ScalarTerm(kEmbeddingOfFace, Type::Vector(), std::move(parts),
                    [least = detector.min_score.value_or(0)](std::span<const Column> columns,
                                                             std::size_t size, Faults&) {
                      return EmbeddingOf(columns, size, least);
                    });
}

}  // namespace viva
