#include "functions/video/tracker_input.h"

#include <algorithm>
#include <optional>

#include "core/column_builder.h"
#include "core/duplicate_boxes.h"
#include "core/images.h"
#include "core/labels.h"
#include "core/status.h"
#include "core/values.h"
#include "functions/builtins.h"
#include "functions/calls.h"
#include "functions/detection_rows.h"
#include "functions/models/plates.h"
#include "functions/scalar/min_score.h"
#include "vision/tracking/appearance.h"

namespace viva {
namespace {

class BoxAppearance final : public Function {
 public:
  BoxAppearance()
      : Function({.name = std::string(kAppearanceFunction),
                  .version = std::string(TrackerVersion()),
                  .parameters = {{"frame", Type::Image()}, {"boxes", Type::Detections()}},
                  .returns = Type::Text(),
                  .thread_safe = true}) {}

  std::optional<Recipe> recipe() const override { return Recipe(); }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    ASSIGN_OR_RETURN(std::string bytes,
                     DescribeAppearance(*input.frames[0], DetectionsInRow(input.arguments[1], 0)));
    return std::vector<Value>(1, std::move(bytes));
  }
};

bool IsDefaultThreshold(const BoundExpr& expr) { return expr.traits.weak_score.has_value(); }

// Repeats each box that scores below `least` under the labels that it may have been taken for, so
// that a filter for cars keeps a car's weak box that was called a truck.
ExprPtr WithLookAlikes(const ExprPtr& detections, double least, const LabelSetPtr& labels) {
  if (!labels) return detections;
  std::map<std::string, std::vector<std::string>> alike;
  const std::vector<std::string> names(labels->names.begin(), labels->names.end());
  const std::vector<LabelKind> kinds(names.begin(), names.end());
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = 0; j < names.size() && kinds[i].Resembles(kinds[i]); ++j) {
      if (i != j && kinds[i].Resembles(kinds[j])) alike[names[i]].push_back(names[j]);
    }
  }
  const auto repeat = [alike, least](std::span<const Column> args, std::size_t size, Faults&) {
    ColumnBuilder lists(Type::Detections());
    for (std::size_t row = 0; row < size; ++row) {
      std::vector<Detection> found = DetectionsInRow(args[0], row);
      for (std::size_t i = 0, count = found.size(); i < count; ++i) {
        const auto others = found[i].score < least ? alike.find(found[i].label) : alike.end();
        if (others == alike.end()) continue;
        for (const std::string& label : others->second)
          found.push_back({label, found[i].score, found[i].box});
      }
      lists.Append(found);
    }
    return std::move(lists).Finish();
  };
  return ScalarExpr("with look-alikes", detections->type,
                    {detections, ConstantExpr(Type::Double(), least)}, repeat);
}

// The expression with each threshold that the user did not set lowered. Null if there is none, or
// if a function reads the boxes, since it would then be called a second time.
ExprPtr WithLowerThresholds(const ExprPtr& detections) {
  const auto calls_on_boxes = [](const ExprPtr& call) {
    return Contains(call, IsDefaultThreshold);
  };
  if (!Contains(detections, IsDefaultThreshold) ||
      std::ranges::any_of(CallsIn({detections}), calls_on_boxes))
    return nullptr;
  const bool filters =
      Contains(detections, [](const BoundExpr& part) { return part.body != nullptr; });
  return Rewrite(detections, [&](const ExprPtr& part) -> ExprPtr {
    const bool merges = part->IsScalar(kMergedBoxes);
    const BoundExpr& threshold = merges ? *part->args[0] : *part;
    if (!IsDefaultThreshold(threshold)) return nullptr;
    ExprPtr lowered = MinScoreExpr(threshold.args[0], threshold.traits.weak_score);
    if (merges) {
      BoundExpr merged = *part;
      merged.args[0] = lowered;
      lowered = MakeBoundExpr(std::move(merged));
    }
    return filters
               ? WithLookAlikes(lowered, threshold.args[1]->value().As<double>(), LabelsOf(*part))
               : lowered;
  });
}

// The boxes of `shown`, and then the other boxes of `weak`, whose scores are kept to `most`.
ExprPtr ShownAndWeak(const ExprPtr& shown, const ExprPtr& weak, double most) {
  const auto join = [most, type = shown->type](std::span<const Column> args, std::size_t size,
                                               Faults&) {
    ColumnBuilder lists(type);
    for (std::size_t row = 0; row < size; ++row) {
      std::vector<Detection> found = DetectionsInRow(args[0], row);
      for (Detection& one : DetectionsInRow(args[1], row)) {
        one.score = std::min(one.score, most);
        if (std::ranges::count(found, one.box, &Detection::box) == 0)
          found.push_back(std::move(one));
      }
      lists.Append(found);
    }
    return std::move(lists).Finish();
  };
  return ScalarExpr("with weak boxes", shown->type,
                    {shown, weak, ConstantExpr(Type::Double(), most)}, join);
}

// The image that the boxes were found in.
ExprPtr ImageBehind(const ExprPtr& detections, const ExprPtr& frame) {
  for (const ExprPtr& call : CallsIn({detections})) {
    if (!call->reads_pixels() || IsForEachEdit(*call)) continue;
    const bool is_fixed = call->is_edited && call->args.back()->is_constant();
    return is_fixed ? EditedExpr(frame, call->args.back()) : frame;
  }
  return frame;
}

// A frame without boxes is not decoded for it.
absl::StatusOr<ExprPtr> AppearanceOf(const ExprPtr& boxes, const ExprPtr& image) {
  ASSIGN_OR_RETURN(const ExprPtr call,
                   BindCall(AppearanceFunction(), {"appearance", {image, boxes}}));
  ASSIGN_OR_RETURN(const ExprPtr count, Apply("len", {boxes}));
  ASSIGN_OR_RETURN(const ExprPtr has_boxes, Apply(">", {count, ConstantExpr(Type::BigInt(), 0)}));
  return Apply("CASE", {has_boxes, call, ConstantExpr(Type::Text(), {})});
}

Column CountOfBoxes(const Column& lists) {
  ColumnBuilder counts(Type::BigInt());
  const std::vector<std::uint32_t>& offsets = lists.data().offsets;
  for (std::size_t row = 0; row < lists.size(); ++row) {
    std::int64_t count = 0;
    for (auto i = offsets[row]; i < offsets[row + 1]; ++i) count += !lists.child(0).IsNull(i);
    counts.Append(lists.IsNull(row) ? Value() : Value(count));
  }
  return std::move(counts).Finish();
}

}  // namespace

const std::shared_ptr<Function>& AppearanceFunction() {
  static const std::shared_ptr<Function> kFunction = std::make_shared<BoxAppearance>();
  return kFunction;
}

absl::StatusOr<ExprPtr> TrackerInputExpr(const ExprPtr& detections, const ExprPtr& frame,
                                         TrackJob& job) {
  std::optional<double> confident;
  Walk(detections, [&](const ExprPtr& part) {
    if (const std::optional<double> own = part->traits.confident_score)
      confident = std::min(confident.value_or(1), *own);
  });
  if (!job.has_own_confident) job.settings.confident = confident.value_or(job.settings.confident);
  const ExprPtr weak = job.is_linked ? nullptr : WithLowerThresholds(detections);
  // Where two models are read together, the weak boxes of one must not pass the other's threshold.
  const double most = job.has_own_confident ? 1 : job.settings.confident - 1 / kScoreSteps;
  const ExprPtr boxes = ShownAndWeak(detections, weak ? weak : ConstantExpr(detections->type, {}),
                                     std::max(most, 0.0));
  ASSIGN_OR_RETURN(const ExprPtr appearance,
                   job.uses_appearance && !job.is_linked
                       ? AppearanceOf(boxes, ImageBehind(detections, frame))
                       : ConstantExpr(Type::Text(), {}));
  const Type type = Type::Struct({{"boxes", boxes->type},
                                  {"shown", Type::BigInt()},
                                  {"appearance", Type::Text()},
                                  {"are_plates", Type::Boolean()}});
  const ExprPtr are_plates = ConstantExpr(Type::Boolean(), HasPlateLabels(*detections));
  return ScalarExpr("tracker input", type, {boxes, detections, appearance, are_plates},
                    [type](std::span<const Column> args, std::size_t size, Faults&) {
                      return Column::Struct(
                          type, {args[0].Broadcast(size), CountOfBoxes(args[1].Broadcast(size)),
                                 args[2].Broadcast(size), args[3].Broadcast(size)});
                    });
}

}  // namespace viva
