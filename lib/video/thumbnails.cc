#include "video/thumbnails.h"

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "model/preprocess.h"
#include "vision/background.h"

namespace viva {
namespace {

class ThumbnailMaker final : public Function {
 public:
  ThumbnailMaker()
      : Function({.name = "the signal thumbnail",
                  .version = absl::StrCat("1.", kPipelineVersion),
                  .parameters = {{"frame", Type::Image()}},
                  .returns = Type::Text(),
                  .thread_safe = true}) {}

  std::optional<Recipe> recipe() const override { return Recipe(); }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    const Frame& frame = *input.frames[0];
    ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanes());
    std::array<float, 3 * FrameThumbnail::kPixels> rgb{};
    Preprocess({planes, SizeOf(frame)},
               {.stretch = {FrameThumbnail::kWidth, FrameThumbnail::kHeight}}, rgb);
    const FrameThumbnail thumbnail = FrameThumbnail::Of(rgb);
    return std::vector<Value>(1, std::string(thumbnail.levels.begin(), thumbnail.levels.end()));
  }
};

}  // namespace

const std::shared_ptr<Function>& ThumbnailFunction() {
  static const std::shared_ptr<Function> kFunction = std::make_shared<ThumbnailMaker>();
  return kFunction;
}

ExprPtr ThumbnailCall(const ExprPtr& frame) {
  return MakeBoundExpr({.kind = BoundExpr::Kind::kCall,
                        .type = Type::Text(),
                        .name = "thumbnail",
                        .args = {frame},
                        .function = ThumbnailFunction()});
}

}  // namespace viva
