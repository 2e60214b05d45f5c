#include "functions/models/examples.h"

#include <re2/re2.h>

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/images.h"
#include "vision/edits.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

bool NamesAFile(std::string_view text) {
  static const RE2 kName(
      R"((?is).+\.(avi|avif|bmp|flv|gif|hei[cf]|hif|jpe?g|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|mxf|png|tiff?|ts|webm|webp|wmv))",
      RE2::Latin1);
  return RE2::FullMatch(text, kName);
}

std::optional<Value> EditedPicture(const Value& picture, std::string_view edits) {
  if (picture.Is<FrameRef>()) {
    FrameRef frame = picture.As<FrameRef>();
    absl::StrAppend(&frame.edits, frame.edits.empty() || edits.empty() ? "" : " ", edits);
    return frame;
  }
  const absl::StatusOr<FramePtr> edited = ApplyEdits(FrameOf(picture.As<Image>()), edits);
  const absl::StatusOr<Image> image = edited.ok() ? (*edited)->ToImage() : edited.status();
  return image.ok() ? std::optional<Value>(*image) : std::nullopt;
}

}  // namespace

std::optional<Value> AsExample(const ExprPtr& expr) {
  if (!expr->picture.is_null()) return expr->picture;
  if (expr->IsScalar(kEdited) && !expr->args[0]->picture.is_null() && expr->args[1]->is_constant())
    return EditedPicture(expr->args[0]->picture, expr->args[1]->constant.Text(0));
  if (!expr->is_constant() || expr->constant.IsNull(0)) return std::nullopt;
  if (expr->type == Type::Window()) return expr->value();
  if (expr->type != Type::Text()) return std::nullopt;
  const std::string text(expr->constant.Text(0));
  return NamesAFile(text) ? Value(Window{text, 0, HUGE_VAL}) : Value(text);
}

ExprPtr StandInFor(const Value& example) {
  return InputExpr(0, {"example", example.Is<std::string>() ? Type::Text() : Type::Image()});
}

absl::StatusOr<Example> EmbedExample(const ExprPtr& embedder, const Value& example,
                                     const ModelContext& context) {
  if (context.embed_example) return context.embed_example(embedder, example);
  const std::string id = IdOfExample(example);
  Value::Vector stand_in(id.begin(), id.end());
  stand_in.push_back(NAN);  // So that the placeholder is similar to nothing.
  return Example{{std::move(stand_in)}, {0}};
}

ExprPtr ExampleExpr(const Value::Vector& vector, const Value& example) {
  return MakeBoundExpr(
      {.type = Type::Vector(),
       .written = example.Is<std::string>() ? "'" + example.ToString() + "'" : example.ToString(),
       .constant = Column::Repeat(Type::Vector(), vector, 1)});
}

std::string IdOfExample(const Value& example) {
  if (example.Is<std::string>()) return ConstantExpr(Type::Text(), example)->id;
  return (example.Is<Window>() ? ConstantExpr(Type::Window(), example) : PictureExpr(example))->id;
}

}  // namespace viva
