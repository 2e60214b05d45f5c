#include <algorithm>

#include "core/corrections.h"
#include "core/digest.h"
#include "core/labels.h"
#include "core/shapes.h"
#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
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

// The corrections of one column.
class ColumnCorrections {
 public:
  ColumnCorrections(const Table& table, std::string_view column, std::shared_ptr<FrameClock> clock)
      : table_(table), clock_(std::move(clock)) {
    Hasher hasher;
    for (const Correction& correction : table.corrections) {
      if (!absl::EqualsIgnoreCase(correction.column, column)) continue;
      by_segment_[correction.segment].push_back(&correction);
      hasher.Add(correction.id);
      AddLabels(correction.value);
    }
    digest_ = hasher.FinishHex().substr(0, 16);
  }

  const std::string& digest() const { return digest_; }
  // The labels that the corrections introduce.
  LabelSetPtr labels() const { return labels_; }

  // For each row, whether a correction covers it. With `only_whole`, a correction counts only if it
  // replaces the whole value, so that the model need not run.
  Column Cover(const Column& frames, bool only_whole, Faults& faults) const {
    std::vector<std::uint8_t> covered(frames.size());
    ForEach(frames, faults, [&](std::uint32_t row, const Correction& correction) {
      covered[row] |= !only_whole || !correction.relabels;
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
  std::string digest_;
};

absl::StatusOr<ExprPtr> CorrectedExpr(const ExprPtr& computed, const ExprPtr& frame,
                                      const std::shared_ptr<const ColumnCorrections>& corrections) {
  // The digest is an argument only so that the expression's id changes with the corrections.
  const ExprPtr digest = ConstantExpr(Type::Text(), corrections->digest());
  const auto cover = [&](std::string_view name, bool only_whole) {
    return ScalarExpr(std::string(name), Type::Boolean(), {frame, digest},
                      [=](std::span<const Column> args, std::size_t size, Faults& faults) {
                        return corrections->Cover(args[0].Broadcast(size), only_whole, faults);
                      });
  };
  ASSIGN_OR_RETURN(
      const ExprPtr if_needed,
      Apply("CASE", {cover("is replaced", true), ConstantExpr(computed->type, {}), computed}));
  const ExprPtr corrected = ScalarExpr(
      std::string(kCorrectedValue), computed->type, {frame, if_needed, digest},
      [=](std::span<const Column> args, std::size_t size, Faults& faults) {
        return corrections->Correct(args[0].Broadcast(size), args[1].Broadcast(size), faults);
      });
  const LabelSetPtr labels = UnionOf(LabelsOf(*computed), corrections->labels());
  return Apply("CASE", {cover(kIsCorrected, false), WithLabels(corrected, labels), computed});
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
    return CorrectedExpr(site.args[0], site.args[1],
                         std::make_shared<ColumnCorrections>(*table, column.ToString(), clock));
  };
  registry["corrected"] = [](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    RETURN_IF_ERROR(CheckArguments(site, 1, 1));
    const ExprPtr test = IsCorrected(site.args[0]);
    return test ? test : ConstantExpr(Type::Boolean(), false);
  };
}

}  // namespace viva
