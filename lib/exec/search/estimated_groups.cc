#include "exec/search/estimated_groups.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/values.h"
#include "plan/nodes.h"

namespace viva {

EstimatedGroups::EstimatedGroups(const node::Estimate& node, const std::vector<Field>& columns)
    : node_(node), columns_(columns) {
  if (node.keys == 0) groups_.push_back({.has_values = std::vector<bool>(node.measures.size())});
}

void EstimatedGroups::AddContributions(const Batch& batch, const Rows& units, Contributions& all) {
  using Measure = node::Estimate::Measure;
  const Rows groups = GroupsOf(batch, units);
  for (std::uint32_t i = 0; i < batch.size; ++i) {
    for (std::uint32_t m = 0; m < node_.measures.size(); ++m) {
      const Measure& measure = node_.measures[m];
      const auto is_null = [&](std::size_t slot) { return batch.columns[slot].IsNull(i); };
      if (std::ranges::any_of(measure.arguments, is_null) ||
          (measure.filter && !batch.columns[*measure.filter].IsTrue(i)))
        continue;
      groups_[groups[i]].has_values[m] = true;
      const double value = measure.function == Measure::Function::kCount
                               ? 1
                               : NumberAt(batch.columns[measure.arguments[0]], i);
      all.push_back({units[i], groups[i], m, value, 1});
    }
  }
}

EstimatedGroups::Contributions EstimatedGroups::Summed(Contributions all) {
  using Contribution = Estimation::Contribution;
  const auto key = [](const Contribution& part) {
    return std::tuple(part.row, part.group, part.measure);
  };
  std::ranges::stable_sort(all, {}, key);
  Contributions summed;
  for (const Contribution& part : all) {
    if (summed.empty() || key(summed.back()) != key(part)) {
      summed.push_back(part);
    } else {
      summed.back().sum += part.sum;
      summed.back().count += part.count;
    }
  }
  return summed;
}

Rows EstimatedGroups::GroupsOf(const Batch& batch, const Rows& units) {
  if (node_.keys == 0) return Rows(batch.size);
  Rows firsts;
  Rows groups = grouper_.Assign(std::span(batch.columns).first(node_.keys), batch.size, firsts);
  for (const std::uint32_t first : firsts) {
    Group& group =
        groups_.emplace_back(Group{units[first], {}, std::vector<bool>(node_.measures.size())});
    for (std::size_t key = 0; key < node_.keys; ++key)
      group.keys.push_back(batch.columns[key].Get(first));
  }
  return groups;
}

void EstimatedGroups::ShowProgress(Estimator estimate, Progress& progress) const {
  constexpr std::size_t kMostEstimatesShown = 8;
  std::vector<Progress::Estimate>& shown = progress.estimates;
  shown.clear();
  for (std::uint32_t group = 0; group < groups_.size() && shown.size() < kMostEstimatesShown;
       ++group) {
    for (std::uint32_t m = 0; m < node_.measures.size(); ++m) {
      const auto [value, low, high] = estimate(group, m);
      const std::string keys = node_.keys == 0 ? "" : Value(groups_[group].keys).ToString();
      if (value) shown.push_back({node_.measures[m].name + keys, *value, low, high});
    }
  }
}

Batch EstimatedGroups::Finish(Estimator estimate) const {
  std::vector<std::vector<Value>> rows;
  for (std::uint32_t group = 0; group < groups_.size(); ++group) {
    std::vector<Value>& row = rows.emplace_back(groups_[group].keys);
    std::vector<Value> bounds;
    for (std::uint32_t m = 0; m < node_.measures.size(); ++m) {
      const auto [value, low, high] = estimate(group, m);
      const bool is_null = !groups_[group].has_values[m] &&
                           node_.measures[m].function != FunctionTraits::Estimator::kCount &&
                           !(low < high);
      const bool is_whole = columns_[node_.keys + m].type == Type::BigInt();
      row.push_back(!value || is_null ? Value()
                    : is_whole        ? Value(std::llround(*value))
                                      : Value(*value));
      bounds.push_back(is_null ? Value() : is_whole ? std::floor(low + kTimeSlack) : low);
      // Adding zero takes the sign off -0.
      bounds.push_back(is_null ? Value() : is_whole ? std::ceil(high - kTimeSlack) + 0.0 : high);
    }
    AppendAll(row, bounds);
  }
  return Batch::Of(columns_, rows);
}

}  // namespace viva
