#include "exec/promises.h"

#include <cmath>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"

namespace viva {
namespace {

std::string Percent(double share) { return absl::StrCat(100 * share, "%"); }

std::string WithConfidence(const Accuracy& accuracy) {
  return absl::StrCat("with ", Percent(ConfidenceOf(accuracy)), " confidence");
}

std::string BestEffort(Ending ending) {
  return absl::StrCat(
      "Best effort: ", ending == Ending::kSpent ? "the budget ran out" : "calls failed", ", and ");
}

}  // namespace

std::uint64_t SeedOf(const Accuracy& accuracy) {
  return accuracy.seed.value_or(std::random_device()());
}

Guarantee SelectionPromise(const Accuracy& accuracy, Ending ending, double bound) {
  const bool is_met = ending == Ending::kMet;
  const double share = is_met ? accuracy.precision.value_or(accuracy.recall.value_or(1))
                              : std::floor(bound * 1000) / 1000;
  const std::string claim =
      accuracy.precision ? absl::StrCat("at least ", Percent(share), " of these frames match")
                         : absl::StrCat("these frames all match, and are at least ", Percent(share),
                                        " of those that do");
  if (is_met)
    return {"finite-sample",
            {},
            absl::StrCat("Certified ", WithConfidence(accuracy), ": ", claim, ".")};
  return {"best-effort",
          {},
          absl::StrCat(BestEffort(ending), WithConfidence(accuracy), " ", claim, ".")};
}

Guarantee EstimatePromise(const Accuracy& accuracy, Ending ending, bool has_ranges,
                          bool has_groups) {
  const std::string claim = absl::StrCat(
      WithConfidence(accuracy), has_groups && accuracy.per_group ? " for each group" : "",
      ", the true values lie between _low and _high",
      has_ranges ? "" : ", if the sample is large enough for values that have no known range");
  if (ending != Ending::kMet)
    return {"best-effort", {}, absl::StrCat(BestEffort(ending), claim, ".")};
  return {has_ranges ? "finite-sample" : "asymptotic", {}, absl::StrCat("Estimated: ", claim, ".")};
}

Guarantee PartialPromise() {
  return {"best-effort",
          {},
          "Best effort: the budget ran out, so rows that needed more calls are left out, and "
          "windows may be cut short."};
}

}  // namespace viva
