#include <algorithm>
#include <deque>

#include "core/corrections.h"
#include "core/digest.h"
#include "core/labels.h"
#include "core/shapes.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/merged_boxes.h"
#include "functions/video/video_functions.h"

namespace viva {
namespace {

// The least IoU at which two models' boxes count as the same object.
constexpr double kSameObjectIou = 0.5;

Value Relabel(const Correction& correction, const Value& detections) {
  if (!detections.Is<Value::List>()) return detections;
  Value::List all = detections.As<Value::List>();
  const auto overlap = [&](const Value& found) {
    return found.Is<Detection>() ? Iou(found.As<Detection>().box, correction.of_box.value_or(Box()))
                                 : 0;
  };
  const auto nearest = std::ranges::max_element(all, {}, overlap);
  Value::List kept;
  for (Value& found : all) {
    const bool is_meant =
        found.Is<Detection>() &&
        (correction.of_box ? &found == &*nearest && overlap(found) >= kSameObjectIou
                           : correction.of_label.value_or(found.As<Detection>().label) ==
                                 found.As<Detection>().label);
    if (!is_meant) {
      kept.push_back(std::move(found));
    } else if (!correction.value.is_null()) {
      Detection relabelled = found.As<Detection>();
      relabelled.label = correction.value.ToString();
      relabelled.score = 1;
      kept.emplace_back(std::move(relabelled));
    }
  }
  return kept;
}

// A correction of format 1 names labels as the model spells them.
Correction WithCommonSpellings(Correction correction) {
  const auto respell = [](Value& value) {
    if (value.Is<std::string>()) value = std::string(CommonSpelling(value.As<std::string>()));
    if (!value.Is<Detection>()) return;
    Detection found = value.As<Detection>();
    found.label = std::string(CommonSpelling(found.label));
    value = std::move(found);
  };
  if (correction.of_label) correction.of_label = std::string(CommonSpelling(*correction.of_label));
  respell(correction.value);
  if (!correction.value.Is<Value::List>()) return correction;
  Value::List elements = correction.value.As<Value::List>();
  std::ranges::for_each(elements, respell);
  correction.value = std::move(elements);
  return correction;
}

// Which corrections a test of a row asks about.
using CorrectionTest = bool (*)(const Correction&);

bool IsAnyCorrection(const Correction& /*correction*/) { return true; }
// The model need not run where such a correction holds.
bool ReplacesValue(const Correction& correction) { return !correction.relabels; }
bool RelabelsWeakBoxes(const Correction& correction) {
  return correction.relabels && correction.is_of_format1;
}

// The corrections of one column.
class ColumnCorrections {
 public:
  ColumnCorrections(const Table& table, std::string_view column, bool is_respelt,
                    std::shared_ptr<FrameClock> clock)
      : table_(table), clock_(std::move(clock)) {
    Hasher hasher;
    for (const Correction& stored : table.corrections) {
      if (!absl::EqualsIgnoreCase(stored.column, column)) continue;
      const Correction& correction = is_respelt && stored.is_of_format1
                                         ? respelt_.emplace_back(WithCommonSpellings(stored))
                                         : stored;
      has_weak_boxes_ |= RelabelsWeakBoxes(correction);
      by_segment_[correction.segment].push_back(&correction);
      hasher.Add(correction.id);
      AddLabels(correction.value);
    }
    digest_ = hasher.FinishHex().substr(0, 16);
  }

  const std::string& digest() const { return digest_; }
  // The labels that the corrections introduce.
  LabelSetPtr labels() const { return labels_; }

  bool has_weak_boxes() const { return has_weak_boxes_; }

  // For each row, whether a correction that passes the test covers it.
  Column Cover(const Column& frames, CorrectionTest test, Faults& faults) const {
    std::vector<std::uint8_t> covered(frames.size());
    ForEach(frames, faults, [&](std::uint32_t row, const Correction& correction) {
      covered[row] |= test(correction);
    });
    return Column({.type = Type::Boolean(), .size = frames.size(), .bools = std::move(covered)});
  }

  Column Correct(const Column& frames, const Column& computed, Faults& faults) const {
    std::vector<Value> values;
    for (std::size_t row = 0; row < computed.size(); ++row) values.push_back(computed.Get(row));
    ForEach(frames, faults, [&](std::uint32_t row, const Correction& correction) {
      const absl::StatusOr<Value> value = correction.relabels
                                              ? Relabel(correction, values[row])
                                              : Conform(correction.value, computed.type());
      if (!value.ok())
        faults.Set(row, Prefixed(value.status(), "correction ", correction.id, " no longer suits ",
                                 correction.column, ": "));
      values[row] = value.value_or(Value());
    });
    return Column::Of(computed.type(), values);
  }

 private:
  void AddLabels(const Value& value) {
    if (value.Is<std::string>()) labels_->names.insert(value.As<std::string>());
    if (value.Is<Detection>()) labels_->names.insert(value.As<Detection>().label);
    if (!value.Is<Value::List>()) return;
    for (const Value& element : value.As<Value::List>()) AddLabels(element);
  }

  // A frame may be of another table that has the same video.
  bool HasAnyOf(const Video& video) const {
    return by_segment_.contains(video.segment.id) &&
           std::ranges::binary_search(table_.videos, video.id, {}, &Video::id);
  }

  // Visits each row's corrections, oldest first.
  void ForEach(const Column& frames, Faults& faults,
               absl::FunctionRef<void(std::uint32_t, const Correction&)> visit) const {
    clock_->ForEachVideo(
        frames, [&](const Video& video) { return HasAnyOf(video); }, faults,
        [&](const Video& video, const Rows& rows, std::span<const double> times) {
          for (const Correction* correction : by_segment_.at(video.segment.id)) {
            for (std::size_t i = 0; i < rows.size(); ++i) {
              const double time = times[i] + kTimeSlack;
              const auto next = std::ranges::upper_bound(correction->times, time, {},
                                                         &std::pair<double, double>::second);
              if (next != correction->times.end() && next->first <= time)
                visit(rows[i], *correction);
            }
          }
          return absl::OkStatus();
        });
  }

  const Table& table_;
  std::shared_ptr<FrameClock> clock_;
  std::shared_ptr<LabelSet> labels_ = std::make_shared<LabelSet>();
  absl::flat_hash_map<std::int64_t, std::vector<const Correction*>> by_segment_;
  std::deque<Correction> respelt_;  // Stands in for some of the table's.
  bool has_weak_boxes_ = false;
  std::string digest_;
};

absl::StatusOr<ExprPtr> CorrectedExpr(const ExprPtr& computed, const ExprPtr& frame,
                                      const std::shared_ptr<const ColumnCorrections>& corrections) {
  // The digest is an argument only so that the expression's id changes with the corrections.
  const ExprPtr digest = ConstantExpr(Type::Text(), corrections->digest());
  const auto cover = [&](std::string_view name, CorrectionTest test) {
    return ScalarExpr(std::string(name), Type::Boolean(), {frame, digest},
                      [=](std::span<const Column> args, std::size_t size, Faults& faults) {
                        return corrections->Cover(args[0].Broadcast(size), test, faults);
                      });
  };
  ExprList branches = {cover("is replaced", ReplacesValue), ConstantExpr(computed->type, {})};
  // The box that an old correction names may be weak, or one that would now be merged away.
  if (corrections->has_weak_boxes())
    branches.insert(branches.end(),
                    {cover("has weak boxes", RelabelsWeakBoxes), WithWeakBoxes(computed)});
  branches.push_back(computed);
  ASSIGN_OR_RETURN(const ExprPtr if_needed, Apply("CASE", branches));
  const ExprPtr corrected = ScalarExpr(
      std::string(kCorrectedValue), computed->type, {frame, if_needed, digest},
      [=](std::span<const Column> args, std::size_t size, Faults& faults) {
        return corrections->Correct(args[0].Broadcast(size), args[1].Broadcast(size), faults);
      });
  const LabelSetPtr labels = UnionOf(LabelsOf(*computed), corrections->labels());
  return Apply("CASE",
               {cover(kIsCorrected, IsAnyCorrection), WithLabels(corrected, labels), computed});
}

}  // namespace

void AddCorrections(const Catalog& catalog, std::shared_ptr<FrameClock> clock, Registry& registry) {
  registry[std::string(kWithCorrections)] =
      [&catalog, clock = std::move(clock)](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 4, 4));
    ASSIGN_OR_RETURN(const Value name, ConstantOf(site.args[2], "a table", Type::Text()));
    ASSIGN_OR_RETURN(const Value column, ConstantOf(site.args[3], "a column", Type::Text()));
    const Table* table = FindNamed(catalog.tables, name.ToString());
    if (!table || site.args[1]->type != Type::Image()) return WrongTypes(site);
    const LabelSetPtr labels = LabelsOf(*site.args[0]);
    return CorrectedExpr(site.args[0], site.args[1],
                         std::make_shared<ColumnCorrections>(*table, column.ToString(),
                                                             labels && labels->is_respelt, clock));
  };
  registry["corrected"] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, 1));
    const ExprPtr test = IsCorrected(site.args[0]);
    return test ? test : ConstantExpr(Type::Boolean(), false);
  };
}

}  // namespace viva
