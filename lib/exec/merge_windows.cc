#include <set>

#include "core/status.h"
#include "exec/grouper.h"
#include "exec/operator.h"

namespace viva {
namespace {

std::set<std::string_view> LabelsOf(const Column& detections, std::size_t row) {
  std::set<std::string_view> labels;
  const std::vector<std::uint32_t>& offsets = detections.data().offsets;
  for (auto i = offsets[row]; i < offsets[row + 1]; ++i)
    labels.insert(detections.child(0).child(0).Text(i));
  return labels;
}

bool Splits(const Column& a, std::size_t row_a, const Column& b, std::size_t row_b) {
  const bool detections = a.type().is_list() && a.type().element().kind() == Type::Kind::kDetection;
  if (!detections || a.IsNull(row_a) || b.IsNull(row_b)) return Compare(a, row_a, b, row_b) != 0;
  return LabelsOf(a, row_a) != LabelsOf(b, row_b);
}

// Holds one open window, and gives it up as soon as no later row could join it.
class MergeWindows final : public Operator {
 public:
  MergeWindows(const step::MergeWindows& step, OperatorPtr input)
      : step_(step), input_(std::move(input)), accumulators_(step.aggregates) {}

  NextBatch Next() override {
    if (!input_) return std::nullopt;
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, input_->Next());
    if (batch && batch->size > 0) Absorb(*batch);
    if (ends_.empty()) return batch ? NextBatch(Batch{}) : std::nullopt;

    const std::optional<Window> horizon = input_->horizon();
    if (!batch) input_.reset();
    const bool last_is_whole =
        !batch || (horizon && !Reaches(firsts_, firsts_.size - 1, horizon->video, horizon->end));
    return Emit(ends_.size() - (last_is_whole ? 0 : 1));
  }

 private:
  // Whether a row that starts at `time` could join the last window, which `first` began.
  bool Reaches(const Batch& rows, std::size_t first, std::string_view video, double time) const {
    return time - ends_.back() <= step_.gap + kTimeSlack &&
           video == rows.columns[0].child(0).Text(first);
  }

  void Absorb(const Batch& batch) {
    const Column& own = batch.columns[0];
    Rows groups(batch.size);
    Rows firsts;
    for (std::uint32_t row = 0; row < batch.size; ++row) {
      const Batch& rows = firsts.empty() ? firsts_ : batch;
      const std::size_t first = firsts.empty() ? 0 : firsts.back();
      bool joins = !ends_.empty() &&
                   Reaches(rows, first, own.child(0).Text(row), own.child(1).data().doubles[row]);
      for (std::size_t key = 1; joins && key < step_.split_keys; ++key) {
        joins = !Splits(rows.columns[key], first, batch.columns[key], row);
      }
      if (!joins) {
        firsts.push_back(row);
        ends_.emplace_back();
      }
      ends_.back() = own.child(2).data().doubles[row];
      groups[row] = ends_.size() - 1;
    }
    accumulators_.Add(batch, groups, ends_.size());
    const Batch fresh = TakeKeys(batch, step_.keys, firsts);
    firsts_ = firsts_.size == 0 ? fresh : Batch::Concatenate(std::array{firsts_, fresh});
  }

  NextBatch Emit(std::size_t count) {
    Batch windows = firsts_.Slice(0, count);
    firsts_ = firsts_.Slice(count, firsts_.size);
    const Column& own = windows.columns[0];
    Rows long_enough;
    for (std::uint32_t i = 0; i < count; ++i) {
      if (ends_[i] - own.child(1).data().doubles[i] >= step_.min_duration - kTimeSlack)
        long_enough.push_back(i);
    }
    const auto rest = ends_.begin() + static_cast<std::ptrdiff_t>(count);
    windows.columns[0] = Column::Struct(
        Type::Window(), {own.child(0), own.child(1), Column::Of({ends_.begin(), rest})});
    ends_.erase(ends_.begin(), rest);
    ASSIGN_OR_RETURN(windows, accumulators_.Emit(std::move(windows)));
    return windows.Take(long_enough);
  }

  const step::MergeWindows& step_;
  OperatorPtr input_;
  Accumulators accumulators_;
  // For each window not yet given: its first row's keys, and its end so far.
  Batch firsts_;
  std::vector<double> ends_;
};

}  // namespace

OperatorPtr MakeMergeWindows(const step::MergeWindows& merge, OperatorPtr input) {
  return std::make_unique<MergeWindows>(merge, std::move(input));
}

}  // namespace viva
