#pragma once

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "exec/operator.h"
#include "exec/operators/grouper.h"
#include "stats/estimation.h"

namespace viva {

// The groups that the sample of an Estimate node has shown, numbered from 0, and its result.
class EstimatedGroups {
 public:
  using Contributions = std::vector<Estimation::Contribution>;
  using Estimator =
      absl::FunctionRef<Estimation::Estimate(std::uint32_t group, std::uint32_t measure)>;

  // `columns` are those of the node's result. Both must outlive this.
  EstimatedGroups(const node::Estimate& node, const std::vector<Field>& columns);

  // Appends what each row of the node's input adds to each measure of its group. `units` gives, for
  // each row, the number of what was drawn.
  void AddContributions(const Batch& batch, const Rows& units, Contributions& all);
  // Merges contributions into one for each unit, group and measure.
  static Contributions Summed(Contributions all);

  // The unit in which the group was first seen.
  std::uint32_t FirstUnitOf(std::uint32_t group) const { return groups_[group].first_unit; }

  void ShowProgress(Estimator estimate, Progress& progress) const;
  Batch Finish(Estimator estimate) const;

 private:
  struct Group {
    std::uint32_t first_unit = 0;
    std::vector<Value> keys;
    std::vector<bool> has_values;  // By measure.
  };

  Rows GroupsOf(const Batch& batch, const Rows& units);

  const node::Estimate& node_;
  const std::vector<Field>& columns_;
  Grouper grouper_;
  std::vector<Group> groups_;
};

inline double NumberAt(const Column& column, std::size_t row) {
  return column.type() == Type::Double() ? column.data().doubles[row]
                                         : static_cast<double>(column.data().ints[row]);
}

// The Evaluate node that follows the scan below an Estimate.
template <typename AnyPlan>
AnyPlan& FirstNodeOf(AnyPlan& plan) {
  AnyPlan* first = &plan;
  while (!first->inputs[0].template Is<node::Scan>()) first = first->inputs.data();
  return *first;
}

}  // namespace viva
