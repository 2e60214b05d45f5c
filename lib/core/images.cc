#include "core/images.h"

#include "absl/strings/strip.h"
#include "core/digest.h"
#include "core/status.h"

namespace viva {
namespace {

Column Edited(std::span<const Column> args, std::size_t size, Faults& /*faults*/) {
  const Column frames = args[0].Broadcast(size);
  const Column edits = args[1].Broadcast(size);
  const Column images = Column::Struct(Type::EditedImage(), {frames, edits});
  Rows whole = RowRange(0, size);
  std::erase_if(whole, [&](std::uint32_t row) { return frames.IsNull(row) || edits.IsNull(row); });
  return whole.size() == size ? images : images.Take(whole).Spread(whole, size);
}

}  // namespace

ExprPtr EditedExpr(const ExprPtr& frame, const ExprPtr& edits) {
  const auto is_null = [](const ExprPtr& expr) {
    return expr->is_constant() && expr->constant.IsNull(0);
  };
  if (is_null(frame) || is_null(edits)) return ConstantExpr(Type::Image(), {});
  return ScalarExpr(std::string(kEdited), Type::EditedImage(), {frame, edits}, Edited);
}

ExprPtr FrameOf(const ExprPtr& image) {
  return image->type == Type::EditedImage() ? FieldExpr(image, 0) : image;
}

ExprPtr EditsOf(const ExprPtr& image) {
  return image->type == Type::EditedImage() ? FieldExpr(image, 1) : ConstantExpr(Type::Text(), "");
}

ExprPtr WithEdits(BoundExpr call, const ExprPtr& edits) {
  if (std::exchange(call.is_edited, false)) call.args.pop_back();
  call.is_edited = !edits->is_constant() || !edits->constant.Text(0).empty();
  if (call.is_edited) call.args.push_back(edits);
  return MakeBoundExpr(std::move(call));
}

std::optional<std::string_view> FixedEdits(const BoundExpr& call) {
  if (!call.is_edited) return "";
  const BoundExpr& edits = *call.args.back();
  return edits.is_constant() ? std::optional(edits.constant.Text(0)) : std::nullopt;
}

std::optional<std::string_view> EditsAfter(std::string_view edits, std::string_view done) {
  if (!absl::ConsumePrefix(&edits, done)) return std::nullopt;
  return absl::StripPrefix(edits, " ");
}

absl::Status TwoImages(std::string_view function) {
  return QueryError(function, " is given two images, and a function can take only one");
}

ExprPtr PictureExpr(const Value& picture) {
  Hasher hasher;
  if (picture.Is<Image>()) {
    const auto& [width, height, rgb, gpu] = picture.As<Image>();
    hasher.Add(width).Add(height).Add(std::string_view(reinterpret_cast<const char*>(rgb.get()),
                                                       std::size_t{3} * width * height));
  } else {
    const auto& frame = picture.As<FrameRef>();
    hasher.Add(frame.video_id).Add(frame.frame_number).Add(frame.edits);
  }
  const Kernel refuse = FailingKernel(
      Type::Image(),
      QueryError(
          "an image cannot be a constant, except as the example of similarity, embedding or find"));
  return MakeBoundExpr({.kind = BoundExpr::Kind::kScalar,
                        .type = Type::Image(),
                        .name = "picture " + hasher.FinishHex(),
                        .written = picture.ToString(),
                        .picture = picture,
                        .kernel = refuse});
}

}  // namespace viva
