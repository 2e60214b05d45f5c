#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/column.h"

namespace viva {

// Holds what a plan gave for frames that were run before they were drawn.
class RowsAhead {
 public:
  // Column `frame_slot` has each output's frame. A frame may have any number of outputs.
  void Hold(const std::vector<Batch>& outputs, std::size_t frame_slot) {
    if (outputs.empty()) return;
    const Batch& all = batches_.emplace_back(Batch::Concatenate(outputs));
    for (std::uint32_t i = 0; i < all.size; ++i) {
      auto& [batch, rows] = places_[all.columns[frame_slot].data().ints[i]];
      batch = batches_.size() - 1;
      rows.push_back(i);
    }
  }

  // The outputs of these frames, in the order of a scan.
  std::vector<Batch> OutputsOf(std::vector<std::int64_t> frames) const {
    std::ranges::sort(frames);
    std::vector<std::pair<std::size_t, Rows>> parts;
    for (const std::int64_t frame : frames) {
      const auto found = places_.find(frame);
      if (found == places_.end()) continue;
      const auto& [batch, rows] = found->second;
      if (parts.empty() || parts.back().first != batch) parts.emplace_back(batch, Rows());
      parts.back().second.insert(parts.back().second.end(), rows.begin(), rows.end());
    }
    std::vector<Batch> outputs;
    outputs.reserve(parts.size());
    for (const auto& [batch, rows] : parts) outputs.push_back(batches_[batch].Take(rows));
    if (outputs.size() > 1) outputs = {Batch::Concatenate(outputs)};
    return outputs;
  }

 private:
  std::vector<Batch> batches_;
  absl::flat_hash_map<std::int64_t, std::pair<std::size_t, Rows>> places_;  // By frame.
};

}  // namespace viva
