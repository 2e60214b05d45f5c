#include "statements/statements.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/result_data.h"
#include "erasure/erasure.h"
#include "functions/models/faces.h"
#include "functions/models/gallery.h"
#include "video/photos.h"

namespace viva {
namespace {

// Embeddings this close come from one picture, whatever the file is called.
constexpr double kSamePicture = 0.9999;

std::string ListBoxes(std::span<const Box> boxes) {
  constexpr std::size_t kMostShown = 5;
  const auto write = [](std::string* out, const Box& box) {
    absl::StrAppendFormat(out, "(%.2f, %.2f, %.2f, %.2f)", box.x1, box.y1, box.x2, box.y2);
  };
  return absl::StrJoin(boxes.first(std::min(kMostShown, boxes.size())), ", ", write) +
         (boxes.size() > kMostShown ? ", ..." : "");
}

// The index of the face that the user means.
absl::StatusOr<std::size_t> ChooseFace(std::span<const Face> faces, double min_score,
                                       const std::optional<Box>& wanted) {
  std::vector<Box> boxes;
  for (const Face& face : faces) boxes.push_back(Clipped(face.box));
  if (wanted) {
    if (const std::optional<std::size_t> place = FaceAt(*wanted, boxes)) return *place;
    return QueryError("it shows no face at that box",
                      boxes.empty() ? "" : "; there are faces at " + ListBoxes(boxes));
  }
  // A bystander whom the edge cuts off is not who the photo is of.
  Rows clear = RowRange(0, faces.size());
  std::erase_if(clear, [&](std::uint32_t i) { return faces[i].score < min_score; });
  const auto is_cut = [&](std::uint32_t i) { return !IsWhole(faces[i]); };
  if (!std::ranges::all_of(clear, is_cut)) std::erase_if(clear, is_cut);
  if (clear.size() == 1) return clear[0];
  if (clear.empty()) {
    if (boxes.empty()) return QueryError("it shows no face");
    return QueryError("it shows no face clearly; to take an unclear one, give its box: ",
                      ListBoxes(boxes));
  }
  std::vector<Box> rivals;
  for (const std::uint32_t i : clear) rivals.push_back(boxes[i]);
  return QueryError("it shows ", rivals.size(),
                    " faces; choose one by its box: ", ListBoxes(rivals));
}

// Calls the functions that queries call, so that an enrolled face is embedded just as theirs are.
absl::StatusOr<std::vector<float>> EmbedFace(const FramePtr& frame, const std::optional<Box>& box,
                                             Function& detect, double min_score, Function& embed) {
  const std::atomic<bool> cancelled = false;
  CallInput input{1, {Column::Repeat(Type::Image(), {}, 1)}, {frame}, {}, cancelled};
  double seconds = 0;
  ASSIGN_OR_RETURN(const Column found, detect.Call(input, seconds));
  const std::vector<Face> faces = UnpackFaces(found, 0);
  ASSIGN_OR_RETURN(const std::size_t chosen, ChooseFace(faces, min_score, box));
  input.arguments.push_back(Column::Repeat(Type::Vector(), PackFaces({faces[chosen]}), 1));
  ASSIGN_OR_RETURN(const Column embedding, embed.Call(input, seconds));
  return embedding.Get(0).As<Value::Vector>();
}

const FaceEntry* FindSamePicture(const FaceEntry& face, std::span<const FaceEntry> others) {
  const auto same = std::ranges::find_if(others, [&](const FaceEntry& other) {
    return other.model == face.model && other.embedding.size() == face.embedding.size() &&
           std::inner_product(face.embedding.begin(), face.embedding.end(), other.embedding.begin(),
                              0.0) >= kSamePicture;
  });
  return same == others.end() ? nullptr : &*same;
}

}  // namespace

absl::Status EnrollFace(Session& session, std::string_view name, std::span<const Photo> photos) {
  RETURN_IF_ERROR(CheckName("person", name));
  if (name == kUnknownPerson)
    return QueryError("no one can be called '", name, "': that is the label of everyone else");
  RETURN_IF_ERROR(session.CheckWritable());
  if (photos.empty()) return QueryError("cannot enroll ", name, ": no photo was given");
  ASSIGN_OR_RETURN(const std::vector<NamedPhoto> listed, ListPhotos(photos));
  const auto refusal = [&](std::size_t photo, const absl::Status& cause) {
    return Prefixed(cause, "cannot enroll ", name, " from ", listed[photo].name, ": ");
  };

  FunctionCatalog& functions = session.functions();
  ASSIGN_OR_RETURN(const ModelEntry detector,
                   functions.ModelFor(*FindNamed(ModelBuiltins(), kFaceDetection)));
  ASSIGN_OR_RETURN(const ModelEntry recognizer,
                   functions.ModelFor(*FindNamed(ModelBuiltins(), kFaceRecognition)));
  if (detector.task != kFaceDetectionTask || recognizer.task != kFaceRecognitionTask)
    return FunctionError("the models that serve faces are made for other tasks");
  ASSIGN_OR_RETURN(const auto detect, ModelFunctionFor(detector, functions.library()));
  ASSIGN_OR_RETURN(const auto embed, ModelFunctionFor(recognizer, functions.library()));
  RETURN_IF_ERROR(detect->Prepare());
  RETURN_IF_ERROR(embed->Prepare());

  std::vector<FaceEntry> faces;
  session.monitor().progress.total = std::ssize(listed);
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const absl::StatusOr<FramePtr> frame = ReadPhoto(listed[i].photo, session.video_source());
    RETURN_IF_ERROR(refusal(i, frame.status()));
    const auto embedding =
        EmbedFace(*frame, listed[i].photo.box, *detect, detector.min_score.value_or(0), *embed);
    RETURN_IF_ERROR(refusal(i, embedding.status()));
    faces.push_back({0, std::string(name), embed->signature().version, *embedding});
    ++session.monitor().progress.done;
    RETURN_IF_ERROR(session.monitor().Poll());
  }

  return session.ChangeCatalog("enroll face", [&](const Catalog& newest, CatalogEdit& edit) {
    for (std::size_t i = 0; i < faces.size(); ++i) {
      const FaceEntry* old = FindSamePicture(faces[i], newest.faces);
      if (old && old->name != name)
        return refusal(i, QueryError("that face is already enrolled as ", old->name));
      if (!old && !FindSamePicture(faces[i], std::span(faces).first(i)))
        edit.Put(ToEntry(faces[i]));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Result> ShowFaces(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  const ModelEntry* recognizer = FindNamed(catalog->models, kFaceRecognition);
  std::map<std::string, std::int64_t> photos;
  for (const FaceEntry& face : catalog->faces)
    photos[face.name] += recognizer && face.model == recognizer->version;
  std::vector<std::vector<Value>> rows;
  for (const auto& [name, count] : photos) rows.push_back({name, count});
  return MakeResult({{"name", Type::Text()}, {"photos", Type::BigInt()}}, rows);
}

const bool kDropFace = RegisterStatement({"DROP FACE"}, [](const StatementParser& in) {
  return Defer(DropFace, in.ParseText("a name").text);
});

}  // namespace viva
