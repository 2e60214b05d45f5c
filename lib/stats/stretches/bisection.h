#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stats/stretches/chance_class.h"
#include "stats/stretches/run_model.h"

namespace viva {

// Suggests the tests that clear up the most doubt. Each lies amid the doubt of a range of untested
// rows. That one rule checks busy stretches, bisects the edges of events, and sweeps for events
// that no proxy score shows.
class Bisection {
 public:
  struct Test {
    std::uint32_t row = 0;
    double gain = 0;  // The cost that it is expected to remove.
  };

  // `costs` has what each row is expected to cost by being on the wrong side of the selection, and
  // is negative for a row that may not be tested. It and `classes` must outlive the bisection.
  Bisection(const RunModel& model, std::span<const ChanceClass> classes,
            std::span<const float> costs);

  // The best test that is left. Rows whose outcomes would tell of each other wait for a new round.
  std::optional<Test> Next();

 private:
  struct Range {
    double gain = 0;
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    RunModel::Persistence persistence;

    bool operator<(const Range& other) const;
  };

  void Add(Range range);

  std::span<const ChanceClass> classes_;
  std::span<const float> costs_;
  std::vector<Range> heap_;
};

}  // namespace viva
