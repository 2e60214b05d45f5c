#include "stats/associations.h"

#include <algorithm>
#include <cmath>

namespace viva {

void Association::Add(double time, bool a, bool b) {
  ++counts_.at(a).at(b);
  if (a) Settle(time);
  if (b && !a && furthest_ < kNever) since_.push_back(time);
}

void Association::Restart() {
  Settle(kNever);
  last_a_ = -kNever;
}

double Association::correlation() const {
  const auto n = [&](bool a, bool b) { return static_cast<double>(count(a, b)); };
  double spread = 1;
  for (const bool value : {false, true})
    spread *= (n(value, false) + n(value, true)) * (n(false, value) + n(true, value));
  return spread == 0 ? 0
                     : (n(true, true) * n(false, false) - n(true, false) * n(false, true)) /
                           std::sqrt(spread);
}

void Association::Settle(double next_a) {
  for (const double time : since_)
    furthest_ = std::max(furthest_, std::min(time - last_a_, next_a - time));
  since_.clear();
  last_a_ = next_a;
}

void Runs::Add(double time, bool changed) {
  if (!changed) return;
  if (start_) {
    ++count_;
    shortest_ = std::min(shortest_, time - *start_);
  }
  start_ = time;
}

}  // namespace viva
