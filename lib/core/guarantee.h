#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "viva/result.h"

namespace viva {

// What the method that chose a query's rows can promise about them.
struct Claim {
  enum class Kind : std::uint8_t {
    kExact,
    kRecall,     // The rows all match, and are at least `share` of those that do.
    kPrecision,  // At least `share` of the rows match. They may have a `recall` too.
    kEstimate,   // The true aggregates lie between their bounds.
    kNearest,    // The vector index `index` chose the rows.
    kPartial,    // The budget ran out, and rows that needed more calls are left out.
  };
  // Whether sampling reached the accuracy that the query asked for, or else why it stopped.
  enum class Ending : std::uint8_t { kMet, kBudgetSpent, kCallsFailed };

  Kind kind = Kind::kExact;
  Ending ending = Ending::kMet;
  double confidence = 0;
  double share = 0;
  bool has_ranges = false;  // Each estimated value has a known range, so any sample size is sound.
  bool per_group = false;   // The confidence is each group's, and not that of all groups together.
  std::string index;
  // The recall counts no row that is left out of an event shorter than `min_duration` seconds.
  std::optional<double> recall{};
  double min_duration = 0;
  bool bridges_gaps = false;  // The windows also span frames that are not among the rows.
};

// What an answer is worth: its claim, the hints that it assumes, and the caveats.
struct GuaranteeParts {
  // The form that users see. No other code words a guarantee.
  Guarantee Describe() const;

  Claim claim;
  std::set<std::string> hints;
  bool has_failed_calls = false;
  bool has_damaged_video = false;
  std::vector<std::pair<std::string, std::string>>
      models;  // Each with the function that it served.
};

}  // namespace viva
