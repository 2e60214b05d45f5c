#include "functions/scalar/merged_boxes.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/detection.h"
#include "core/duplicate_boxes.h"
#include "core/interrupt.h"
#include "core/labels.h"
#include "core/shapes.h"
#include "functions/scalar/lists.h"
#include "functions/scalar/min_score.h"

namespace viva {
namespace {

// Greedy non-maximum suppression over the elements of a column of DETECTIONS.
class DuplicateFinder {
 public:
  DuplicateFinder(const Column& elements, BoxMerge merge)
      : elements_(elements),
        labels_(elements.child(kLabelField)),
        scores_(elements.child(kScoreField).data().doubles),
        boxes_(elements.child(kBoxField)),
        merge_(merge),
        kinds_(labels_.data().dictionary->size()) {}

  // Clears the flag of each duplicate among the elements from `begin` up to `end`.
  void Clear(std::uint32_t begin, std::uint32_t end, std::span<std::uint8_t> is_kept) {
    order_.clear();
    for (std::uint32_t i = begin; i < end; ++i) {
      if (!elements_.IsNull(i) && !std::isnan(scores_[i])) order_.push_back(i);
    }
    const auto score = [this](std::uint32_t i) { return scores_[i]; };
    if (!std::ranges::is_sorted(order_, std::greater(), score))
      std::ranges::stable_sort(order_, std::greater(), score);
    kept_.clear();
    for (const std::uint32_t i : order_) {
      check_interrupt_();
      const Box box = BoxAt(i);
      if (!(box.x2 > box.x1)) continue;
      is_kept[i] = !IsDuplicate(i, box);
      if (is_kept[i]) kept_.insert(std::ranges::upper_bound(kept_, box.x1, {}, LeftEdge), {box, i});
    }
  }

 private:
  struct Kept {
    Box box;
    std::uint32_t element = 0;
  };

  static double LeftEdge(const Kept& kept) { return kept.box.x1; }

  Box BoxAt(std::uint32_t i) const {
    const auto corner = [&](std::size_t field) { return boxes_.child(field).data().doubles[i]; };
    return {corner(0), corner(1), corner(2), corner(3)};
  }

  LabelKind KindOf(std::uint32_t i) {
    std::optional<LabelKind>& kind = kinds_[labels_.data().codes[i]];
    return kind ? *kind : kind.emplace(labels_.Text(i));
  }

  // Only boxes whose left edges lie close can overlap enough, so a crowd takes no quadratic time.
  bool IsDuplicate(std::uint32_t i, const Box& box) {
    const double reach = (box.x2 - box.x1) * (1 / kLeastDuplicateIou - 1);
    for (auto other = std::ranges::lower_bound(kept_, box.x1 - reach, {}, LeftEdge);
         other != kept_.end() && other->box.x1 <= box.x1 + reach; ++other) {
      const double iou = Iou(box, other->box);
      if (iou <= kLeastDuplicateIou) continue;
      const bool is_same_label = labels_.Text(i) == labels_.Text(other->element);
      if (is_same_label && merge_ != BoxMerge::kAll) continue;
      if (merge_ == BoxMerge::kLookAlikes && !KindOf(i).Resembles(KindOf(other->element))) continue;
      if (std::min(iou, 1.0) > DuplicateIou(KindOf(i), KindOf(other->element), is_same_label))
        return true;
    }
    return false;
  }

  const Column& elements_;
  const Column& labels_;
  const std::vector<double>& scores_;
  const Column& boxes_;
  const BoxMerge merge_;
  std::vector<std::optional<LabelKind>> kinds_;  // By code.
  Rows order_;
  std::vector<Kept> kept_;  // By left edge.
  InterruptCounter check_interrupt_;
};

Column WithoutDuplicates(const Column& detections, BoxMerge merge) {
  const Column& elements = detections.child(0);
  // The planner prunes the boxes only where merging cannot change the answer; see UnmergedForTest.
  const bool has_boxes =
      elements.child(kBoxField).child(0).data().doubles.size() == elements.size();
  if (elements.size() < 2 || !has_boxes) return detections;
  std::vector<std::uint8_t> is_kept(elements.size(), 1);
  DuplicateFinder finder(elements, merge);
  const std::vector<std::uint32_t>& offsets = detections.data().offsets;
  for (std::size_t row = 0; row < detections.size(); ++row) {
    if (offsets[row + 1] - offsets[row] > 1) finder.Clear(offsets[row], offsets[row + 1], is_kept);
  }
  return CountSet(is_kept) == is_kept.size() ? detections : KeepElements(detections, is_kept);
}

}  // namespace

ExprPtr MergedExpr(const ExprPtr& detections, BoxMerge merge) {
  // The second argument is there so that the expression's id depends on it.
  return ScalarExpr(std::string(kMergedBoxes), detections->type,
                    {detections, ConstantExpr(Type::BigInt(), static_cast<std::int64_t>(merge))},
                    [merge](std::span<const Column> args, std::size_t size, Faults&) {
                      return WithoutDuplicates(args[0].Broadcast(size), merge);
                    });
}

ExprPtr WithWeakBoxes(const ExprPtr& expr) {
  return Rewrite(expr, [](const ExprPtr& part) -> ExprPtr {
    if (part->IsScalar(kMergedBoxes)) return WithLabels(WithWeakBoxes(part->args[0]), part->labels);
    const std::optional<double> stated = StatedThresholdOf(*part);
    if (!stated) return nullptr;
    return WithLabels(MinScoreExpr(WithWeakBoxes(part->args[0]), stated), part->labels);
  });
}

}  // namespace viva
