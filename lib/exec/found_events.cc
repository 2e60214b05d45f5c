#include "exec/found_events.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "plan/nodes.h"

namespace viva {
namespace {

// Where the node gives the windows that its input has at `slot`, if it does so as they come.
std::optional<std::size_t> SlotOfStreamedWindows(const Plan& plan, std::size_t slot) {
  if (plan.Is<node::Limit, node::Distinct>()) return slot;
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  for (std::size_t i = 0; evaluate && i < evaluate->outputs.size(); ++i) {
    const ExprPtr& output = evaluate->outputs[i];
    if (output && output->is_input() && output->slot == slot) return i;
  }
  return std::nullopt;
}

bool MayDropRows(const Plan& plan) {
  const auto* evaluate = std::get_if<node::Evaluate>(&plan.node);
  return evaluate ? evaluate->filter != nullptr : !plan.Is<node::Sort>();
}

// The search whose hits the windows are made of, if there is one.
const node::Search* SearchBelow(const Plan& merging) {
  const Plan* part = merging.inputs.data();
  while (part->Is<node::Evaluate>()) part = part->inputs.data();
  const auto* scan = std::get_if<node::Scan>(&part->node);
  return scan && scan->search ? &*scan->search : nullptr;
}

}  // namespace

FoundEvents::FoundEvents(const Plan& root, Progress& progress,
                         std::shared_ptr<const Result> footage)
    : progress_(progress), footage_(std::move(footage)) {
  std::vector<const Plan*> above;
  const Plan* part = &root;
  for (; part->Is<node::Evaluate, node::Sort, node::Limit, node::Distinct>();
       part = part->inputs.data())
    above.push_back(part);
  const auto* merge = std::get_if<node::MergeWindows>(&part->node);
  // A subscription has its own way to give windows as they come.
  if (!merge || merge->edges || !HasCalls(root)) return;
  merge_ = merge;
  search_ = SearchBelow(*part);
  observed_ = part;
  for (const Plan* next : std::views::reverse(above)) {
    const bool follows = next->inputs.data() == observed_;
    const auto slot = follows ? SlotOfStreamedWindows(*next, slot_) : std::nullopt;
    if (!slot) {
      may_be_left_out_ |= MayDropRows(*next);
      continue;
    }
    observed_ = next;
    slot_ = *slot;
    if (const auto* limit = std::get_if<node::Limit>(&next->node))
      most_ = std::min(most_, limit->count.value_or(most_));
  }
}

FoundEvents::~FoundEvents() {
  progress_.events.clear();
  progress_.event_count = 0;
  progress_.footage = nullptr;
}

OperatorPtr FoundEvents::Observe(const Plan& plan, OperatorPtr rows) {
  if (&plan != observed_) return rows;
  return MakeOperator([this, rows = std::move(rows)] {
    NextBatch batch = rows->Next();
    if (batch.ok() && *batch && (*batch)->size > 0) AddFinished((*batch)->columns[slot_]);
    return batch;
  });
}

void FoundEvents::SetUnfinished(std::vector<Window> first, std::int64_t count) {
  if (count == unfinished_count_ && first == unfinished_) return;
  unfinished_ = std::move(first);
  unfinished_count_ = count;
  Publish();
}

void FoundEvents::AddFinished(const Column& windows) {
  finished_count_ += static_cast<std::int64_t>(windows.size());
  for (std::size_t row = 0; row < std::min(windows.size(), Progress::kMostEvents); ++row) {
    const auto window = windows.Get(row).As<Window>();
    // A search tells only now and then that a window is no longer among its unfinished ones.
    const auto overlaps = [&](const Window& other) {
      return search_ && other.start < window.end && window.start < other.end &&
             other.video == window.video;
    };
    unfinished_count_ -= static_cast<std::int64_t>(std::erase_if(unfinished_, overlaps));
    if (finished_.size() < Progress::kMostEvents) finished_.push_back(window);
  }
  Publish();
}

void FoundEvents::Publish() {
  progress_.footage = footage_;
  progress_.event_count = std::min(most_, finished_count_ + unfinished_count_);
  std::vector<Progress::Event>& events = progress_.events;
  events.clear();
  for (const Window& window : finished_) events.push_back({window, may_be_left_out_});
  for (const Window& window : unfinished_) {
    if (events.size() < Progress::kMostEvents && std::ssize(events) < most_)
      events.push_back({window, true});
  }
}

}  // namespace viva
