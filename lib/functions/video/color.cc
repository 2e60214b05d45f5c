#include "functions/video/color.h"

#include "core/labels.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/models/models.h"
#include "model/preprocess.h"
#include "vision/color_name.h"

namespace viva {
namespace {

class ColorOfImage final : public Function {
 public:
  ColorOfImage()
      : Function({.name = "the built-in color",
                  .version = absl::StrCat(kColorNameVersion, ".", kPipelineVersion),
                  .parameters = {{"image", Type::Image()}},
                  .returns = Type::Text(),
                  .thread_safe = true}) {}

  std::optional<Recipe> recipe() const override { return Recipe(); }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    ASSIGN_OR_RETURN(const std::string_view name, ColorNameOf(*input.frames[0]));
    return std::vector<Value>(1, name);
  }
};

absl::StatusOr<ExprPtr> BindColor(const CallSite& site) {
  ASSIGN_OR_RETURN(ExprList args, ModelArguments(site, {{"image", Type::Image()}}, {}));
  ASSIGN_OR_RETURN(const ExprPtr call, BindCall(ColorFunction(), {"color", std::move(args)}));
  LabelSet names{.model = "color"};
  for (const std::string_view name : kColorNames) names.names.emplace(name);
  return WithLabels(call, std::make_shared<const LabelSet>(std::move(names)));
}

}  // namespace

const std::shared_ptr<Function>& ColorFunction() {
  static const std::shared_ptr<Function> kFunction = std::make_shared<ColorOfImage>();
  return kFunction;
}

void AddColor(Registry& registry) { registry["color"] = BindColor; }

}  // namespace viva
