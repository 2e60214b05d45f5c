#include "exec/runs.h"

#include <algorithm>

namespace viva {

absl::StatusOr<Run> GrowRun(const VideoClock& clock, std::size_t hit, double gap, std::size_t step,
                            Asker& test) {
  const auto bridges = [&](std::size_t from, std::size_t to) {
    return clock.Time(to) - clock.Time(from) <= gap + kTimeSlack;
  };
  Run run{hit, hit + 1};
  Run asked = run;
  while (true) {
    // Each round decodes from a keyframe again, so rounds grow with the run.
    const std::size_t reach = std::max(step, (asked.end - asked.begin) / 8);
    const std::size_t before = bridges(asked.begin, run.begin) ? std::min(reach, asked.begin) : 0;
    const std::size_t after =
        bridges(run.end, asked.end) ? std::min(reach, clock.size() - asked.end) : 0;
    if (before + after == 0) return run;

    std::vector<std::int64_t> frames = clock.FramesOf(asked.begin - before, asked.begin);
    std::ranges::copy(clock.FramesOf(asked.end, asked.end + after), std::back_inserter(frames));
    ASSIGN_OR_RETURN(const Column passes, test.Ask(std::move(frames)));
    for (std::size_t i = before; i-- > 0; --asked.begin) {
      if (passes.IsTrue(i) && bridges(asked.begin, run.begin)) run.begin = asked.begin - 1;
    }
    for (std::size_t i = before; i < before + after; ++i, ++asked.end) {
      if (passes.IsTrue(i) && bridges(run.end, asked.end)) run.end = asked.end + 1;
    }
  }
}

}  // namespace viva
