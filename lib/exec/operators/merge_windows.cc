#include <set>

#include "absl/container/flat_hash_map.h"
#include "core/bytes.h"
#include "core/status.h"
#include "exec/found_events.h"
#include "exec/operator.h"
#include "exec/operators/accumulators.h"

namespace viva {
namespace {

// As AppendKey, but DETECTIONS count by their set of labels.
void AppendSplitKey(const Column& column, std::size_t row, std::string& key) {
  const bool detections =
      column.type().is_list() && column.type().element().kind() == Type::Kind::kDetection;
  if (!detections || column.IsNull(row)) return AppendKey(column, row, key);
  std::set<std::string_view> labels;
  const std::vector<std::uint32_t>& offsets = column.data().offsets;
  for (auto i = offsets[row]; i < offsets[row + 1]; ++i)
    labels.insert(column.child(0).child(0).Text(i));
  key += '\1';
  Put(key, labels.size());
  for (const std::string_view label : labels) PutText(key, label);
}

// A window goes on while each frame that passes has a row with its values. It is emitted as soon as
// no later row could join it, or any window that began before it.
class MergeWindows final : public Operator {
 public:
  MergeWindows(const node::MergeWindows& node, OperatorPtr input, FoundEvents* events)
      : node_(node), input_(std::move(input)), events_(events), accumulators_(node.aggregates) {}

  NextBatch Next() override {
    if (!input_) return std::nullopt;
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, input_->Next());
    if (batch && batch->size > 0) Absorb(*batch);
    const std::optional<Window> watermark = input_->watermark();
    if (!batch) input_.reset();
    const bool is_past =
        watermark &&
        !Reaches(watermark->video, node_.repeats_frames ? watermark->start : watermark->end);
    if (!batch || is_past) open_.clear();
    if (!batch || is_past || !node_.repeats_frames) awaiting_.clear();
    std::size_t whole = ends_.size();
    for (const auto* windows : {&open_, &awaiting_}) {
      for (const auto& [key, number] : *windows) whole = std::min(whole, number - given_);
    }
    if (events_ && events_->TakesUnfinishedFrom(node_)) ShowUnfinished(whole);
    return whole == 0 ? Batch() : Emit(whole);
  }

 private:
  // Whether a row that starts at `time` is near enough to the last frame that passed.
  bool Reaches(std::string_view video, double time) const {
    return time - frame_.end <= node_.gap + kTimeSlack && video == frame_.video;
  }

  void Absorb(const Batch& batch) {
    const Column& videos = batch.columns[0].child(0);
    const std::vector<double>& starts = batch.columns[0].child(1).data().doubles;
    const std::vector<double>& ends = batch.columns[0].child(2).data().doubles;
    Rows groups(batch.size);
    Rows firsts;
    std::string key;
    for (std::uint32_t row = 0; row < batch.size; ++row) {
      key.clear();
      for (std::size_t i = 1; i < node_.split_keys; ++i) AppendSplitKey(batch.columns[i], row, key);
      const bool same_video =
          (row > 0 && videos.data().codes[row] == videos.data().codes[row - 1]) ||
          videos.Text(row) == frame_.video;
      const bool near = same_video && starts[row] - frame_.end <= node_.gap + kTimeSlack;
      const bool same_frame = node_.repeats_frames && same_video && starts[row] == frame_.start;
      if (!same_video) frame_.video = videos.Text(row);
      frame_.start = starts[row];
      frame_.end = ends[row];
      if (near && row > 0 && open_.size() == 1 && key == last_key_) {
        // The usual case: one window, which goes on.
        if (!same_frame && !awaiting_.empty()) awaiting_.clear();
        groups[row] = groups[row - 1];
      } else {
        if (!same_frame) StartFrame(near);
        groups[row] = WindowFor(key) - given_;
        last_key_ = key;
      }
      if (groups[row] == ends_.size()) {
        firsts.push_back(row);
        ends_.emplace_back();
      }
      ends_[groups[row]] = ends[row];
    }
    accumulators_.Add(batch, groups, ends_.size());
    const Batch fresh = TakeKeys(batch, node_.keys, firsts);
    firsts_ = firsts_.size == 0 ? fresh : Batch::Concatenate(std::array{firsts_, fresh});
  }

  // Those before `first` are about to be given.
  void ShowUnfinished(std::size_t first) const {
    std::vector<Window> windows;
    for (std::size_t i = first; i < std::min(ends_.size(), first + Progress::kMostEvents); ++i) {
      auto window = firsts_.columns[0].Get(i).As<Window>();
      window.end = ends_[i];
      if (window.end - window.start >= node_.min_duration - kTimeSlack)
        windows.push_back(std::move(window));
    }
    const std::int64_t count = std::ssize(windows);
    events_->SetUnfinished(std::move(windows), count);
  }

  void StartFrame(bool near) {
    awaiting_.swap(open_);
    open_.clear();
    if (!near) awaiting_.clear();
  }

  // The number of the window that a row of the current frame joins, or else begins.
  std::size_t WindowFor(const std::string& key) {
    const auto earlier = awaiting_.find(key);
    return open_
        .try_emplace(key, earlier == awaiting_.end() ? given_ + ends_.size() : earlier->second)
        .first->second;
  }

  // For a subscription: whether the window became complete in this micro-batch.
  bool IsNewlyComplete(std::string_view video, double start, double end) const {
    if (!node_.edges) return true;
    node::LiveEdge& edge = node_.edges->find(video)->second;
    const double reach = end + node_.gap + kTimeSlack;
    if (!edge.now || reach < *edge.now) return reach >= edge.before;
    edge.held_from = std::min(start, edge.held_from.value_or(start));
    return false;
  }

  NextBatch Emit(std::size_t count) {
    given_ += count;
    Batch windows = firsts_.Slice(0, count);
    firsts_ = firsts_.Slice(count, firsts_.size);
    const Column& own = windows.columns[0];
    Rows long_enough;
    for (std::uint32_t i = 0; i < count; ++i) {
      const double start = own.child(1).data().doubles[i];
      if (IsNewlyComplete(own.child(0).Text(i), start, ends_[i]) &&
          ends_[i] - start >= node_.min_duration - kTimeSlack)
        long_enough.push_back(i);
    }
    const auto rest = ends_.begin() + static_cast<std::ptrdiff_t>(count);
    windows.columns[0] = Column::Struct(
        Type::Window(), {own.child(0), own.child(1), Column::Of({ends_.begin(), rest})});
    ends_.erase(ends_.begin(), rest);
    ASSIGN_OR_RETURN(windows, accumulators_.Emit(std::move(windows)));
    return windows.Take(long_enough);
  }

  const node::MergeWindows& node_;
  OperatorPtr input_;
  FoundEvents* const events_;  // May be null.
  Accumulators accumulators_;
  // For each window not yet given: its first row's keys, and its end so far.
  Batch firsts_;
  std::vector<double> ends_;
  std::size_t given_ = 0;

  // The last frame that passed. `open_` has the windows that this frame has a row in, and
  // `awaiting_` those of the frame before, each by their split values.
  Window frame_{.start = -1};
  absl::flat_hash_map<std::string, std::size_t> open_;
  absl::flat_hash_map<std::string, std::size_t> awaiting_;
  std::string last_key_;
};

}  // namespace

OperatorPtr MakeMergeWindows(const node::MergeWindows& merge, OperatorPtr input,
                             const QueryContext& context) {
  return std::make_unique<MergeWindows>(merge, std::move(input), context.events);
}

}  // namespace viva
