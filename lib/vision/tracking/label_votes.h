#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <tuple>

#include "core/shapes.h"
#include "viva/value.h"

// What stands for a whole track: its label, and its best detection.

namespace viva {

class LabelVotes {
 public:
  // A weak box is one that the query does not see, and its label may have been filtered out.
  void Add(const Detection& seen, bool is_weak) {
    auto& [count, weak_count, scores] = votes_[seen.label];
    ++(is_weak ? weak_count : count);
    scores += seen.score;
  }

  // The most frequent label. Weak boxes, and then the scores, break a tie. Requires a vote.
  std::string winner() const {
    return std::ranges::max_element(votes_, {}, [](const auto& vote) { return vote.second; })
        ->first;
  }

 private:
  std::map<std::string, std::tuple<std::int64_t, std::int64_t, double>> votes_;
};

// The best detection of a track has the greatest rank.
inline std::tuple<bool, double, double> RankInTrack(const Detection& seen, bool is_weak) {
  return {!is_weak, seen.score, Area(Ordered(seen.box))};
}

}  // namespace viva
