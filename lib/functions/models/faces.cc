#include "functions/models/faces.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "core/column_builder.h"
#include "core/detection.h"
#include "core/status.h"
#include "core/values.h"
#include "core/vectors.h"
#include "functions/kernels.h"
#include "functions/models/gallery.h"
#include "functions/scalar/min_score.h"

namespace viva {
namespace {

// The score, the box and the landmarks, in Face's order.
constexpr std::size_t kNumbersPerFace = 15;

// The scalars whose first argument has faces, and whose second has their embeddings.
constexpr const char* kNamedFaces = "named";
constexpr const char* kEmbeddingOfFace = "face_embedding";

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
    return detections.child(0).child(kBoxField).child(i).data().doubles[element];
  };
  return {corner(0), corner(1), corner(2), corner(3)};
}

// Turns a detector's packed faces into DETECTIONS of unknown people.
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
                     Column::Struct(BoxStructType(), {field(1), field(2), field(3), field(4)})});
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
  return Detections(std::move(offsets), AllValid(args, size),
                    {Labels(std::move(persons), gallery.names()),
                     faces.child(0).child(kScoreField).Take(embedded),
                     faces.child(0).child(kBoxField).Take(embedded)});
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
                    {emotions.child(0).child(kLabelField).Take(chosen_emotions),
                     emotions.child(0).child(kScoreField).Take(chosen_emotions),
                     faces.child(0).child(kBoxField).Take(chosen_faces)});
}

// Picks one embedding from args[1], which has one for each face in args[0]: that of the face at the
// detection args[2] if it is given, and else that of the best face if it scores `least` or more.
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

Value::Vector PackFaces(const std::vector<Face>& faces) {
  std::vector<double> numbers;
  for (const auto& [score, box, landmarks] : faces) {
    numbers.insert(numbers.end(), {score, box.x1, box.y1, box.x2, box.y2});
    for (const auto& [x, y] : landmarks) numbers.insert(numbers.end(), {x, y});
  }
  return {numbers.begin(), numbers.end()};
}

std::vector<Face> UnpackFaces(const Column& found, std::size_t row) {
  const std::vector<std::uint32_t>& offsets = found.data().offsets;
  std::vector<Face> faces;
  for (std::size_t at = offsets[row]; at + kNumbersPerFace <= offsets[row + 1];
       at += kNumbersPerFace) {
    const double* numbers = &found.child(0).data().doubles[at];
    Face& face =
        faces.emplace_back(Face{numbers[0], {numbers[1], numbers[2], numbers[3], numbers[4]}});
    for (std::size_t i = 0; i < face.landmarks.size(); ++i)
      face.landmarks[i] = {numbers[5 + 2 * i], numbers[6 + 2 * i]};
  }
  return faces;
}

ExprPtr FaceBoxesExpr(const ExprPtr& found) {
  return ScalarExpr("boxes", Type::Detections(), {found}, Boxes);
}

ExprPtr EmotionsOfExpr(const ExprPtr& emotions, const ExprPtr& faces) {
  return ScalarExpr("emotions_of", Type::Detections(), {emotions, faces}, EmotionsOf);
}

absl::StatusOr<std::shared_ptr<const Gallery>> GalleryFor(const ModelEntry& recognizer,
                                                          const ModelContext& context) {
  auto gallery = std::make_shared<const Gallery>(context.catalog.faces, recognizer.version);
  if (context.runs && !gallery->left_out().empty())
    return EnrolledElsewhere(gallery->left_out(), recognizer);
  return gallery;
}

absl::StatusOr<ExprPtr> BindFaces(const ModelEntry& model, CallSite site,
                                  const ModelContext& context) {
  const bool detects = model.task == kFaceDetectionTask;
  ASSIGN_OR_RETURN(const ModelEntry detector, detects ? model : context.model_for(kFaceDetection));
  ASSIGN_OR_RETURN(const ModelEntry recognizer,
                   detects ? context.model_for(kFaceRecognition) : model);
  ASSIGN_OR_RETURN(const auto least, TakeThreshold("min_score", detector, site));
  ASSIGN_OR_RETURN(const auto similarity, TakeThreshold("min_similarity", recognizer, site));
  ASSIGN_OR_RETURN(const ExprList args, ModelArguments(site, {{"image", Type::Image()}},
                                                       {"min_score", "min_similarity"}));
  ASSIGN_OR_RETURN(const auto gallery, GalleryFor(recognizer, context));

  ASSIGN_OR_RETURN(const ExprPtr found, context.Call(detector, {args[0]}));
  ASSIGN_OR_RETURN(const ExprPtr embeddings, context.Call(recognizer, {args[0], found}));
  // The digest is an argument only so that the expression's id changes with the gallery.
  const ExprPtr named = ScalarExpr(
      kNamedFaces, Type::Detections(),
      {FaceBoxesExpr(found), embeddings, ConstantExpr(Type::Double(), similarity.value_or(1)),
       ConstantExpr(Type::Text(), "gallery " + gallery->digest())},
      [gallery](std::span<const Column> columns, std::size_t size, Faults&) {
        return Named(*gallery, columns, size);
      });
  return MinScoreExpr(named, least);
}

absl::StatusOr<ExprPtr> BindForRedaction(const Binding& binding, const CallSite& site) {
  ASSIGN_OR_RETURN(ExprPtr expr, binding(site));
  if (!expr->IsScalar("min_score") || !expr->args[0]->IsScalar(kNamedFaces)) return expr;
  const ExprPtr& named = expr->args[0];
  const ExprPtr& found = named->args[0]->args[0];
  if (found->kind != BoundExpr::Kind::kCall) return expr;
  BoundExpr thorough = *found;
  thorough.args.insert(thorough.args.begin() + 1, ConstantExpr(Type::Text(), "every scale"));
  const ExprPtr all = MakeBoundExpr(std::move(thorough));
  return Rewrite(site.named.contains("min_score") ? expr : named,
                 [&](const ExprPtr& part) { return part->id == found->id ? all : nullptr; });
}

ExprPtr WithoutRecognition(const ExprPtr& detections, bool is_anyone_enrolled) {
  return Rewrite(detections, [&](const ExprPtr& part) -> ExprPtr {
    if (part->IsScalar(kNamedFaces)) return part->args[0];
    const bool ignores_labels =
        part->IsScalar("min_score") || part->IsScalar("list_concat") || part->IsScalar("LIST ||");
    return ignores_labels || !is_anyone_enrolled ? nullptr : part;
  });
}

ExprList FacesEmbeddedBy(const ExprPtr& expr) {
  ExprList faces;
  Walk(expr, [&](const ExprPtr& part) {
    if (part->IsScalar(kNamedFaces) || part->IsScalar(kEmbeddingOfFace))
      faces.push_back(part->args[0]);
  });
  return CallsIn(faces);
}

absl::StatusOr<ExprPtr> BindFaceEmbedding(const CallSite& site, const ModelContext& context) {
  ASSIGN_OR_RETURN(
      const ExprList args,
      ModelArguments(site, {{"image", Type::Image()}, {"face", Type::Detection()}}, {}));
  ASSIGN_OR_RETURN(const ModelEntry detector, context.model_for(kFaceDetection));
  ASSIGN_OR_RETURN(const ModelEntry recognizer, context.model_for(kFaceRecognition));
  ASSIGN_OR_RETURN(const ExprPtr found, context.Call(detector, {args[0]}));
  ASSIGN_OR_RETURN(const ExprPtr embeddings, context.Call(recognizer, {args[0], found}));
  ExprList parts = {found, embeddings};
  if (args[1]) parts.push_back(args[1]);
  return ScalarExpr(kEmbeddingOfFace, Type::Vector(), std::move(parts),
                    [least = detector.min_score.value_or(0)](std::span<const Column> columns,
                                                             std::size_t size, Faults&) {
                      return EmbeddingOf(columns, size, least);
                    });
}

}  // namespace viva
