#include "core/guarantee.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace viva {
namespace {

std::string DescribePrecision(const Claim& claim) {
  std::string text = absl::StrCat("at least ", 100 * claim.share, "% of these frames match");
  if (claim.bridges_gaps) text += ", not counting the gaps that are bridged";
  if (!claim.recall) return text;
  if (*claim.recall == 1 && claim.min_duration > 0) {
    return absl::StrCat(text, ", and every event of at least ", claim.min_duration,
                        " seconds lies within a window");
  }
  absl::StrAppend(&text, ", and they include at least ", 100 * *claim.recall, "% of those that do");
  if (claim.min_duration > 0) {
    absl::StrAppend(&text, ", not counting what they leave out of events shorter than ",
                    claim.min_duration, " seconds");
  }
  return text;
}

// The kind and the start of the sentence, for a claim that is not exact.
Guarantee DescribeClaim(const Claim& claim) {
  using enum Claim::Kind;
  if (claim.kind == kNearest)
    return {"approximate",
            {},
            absl::StrCat("Approximate: the index ", claim.index,
                         " chose these rows, and may have missed some that are nearer")};
  if (claim.kind == kPartial)
    return {"best-effort",
            {},
            "Best effort: the budget ran out, so rows that needed more calls are left out, and "
            "windows may be cut short"};

  const std::string confidence = absl::StrCat("with ", 100 * claim.confidence, "% confidence");
  const std::string estimate = absl::StrCat(
      claim.per_group ? " for each group" : "", ", the true values lie between _low and _high",
      claim.has_ranges ? ""
                       : ", if the sample is large enough for values that have no known range");
  const std::string selection = claim.kind == kPrecision
                                    ? DescribePrecision(claim)
                                    : absl::StrCat("these frames all match, and are at least ",
                                                   100 * claim.share, "% of those that do");
  if (claim.ending != Claim::Ending::kMet) {
    const char* cause =
        claim.ending == Claim::Ending::kBudgetSpent ? "the budget ran out" : "calls failed";
    return {"best-effort",
            {},
            absl::StrCat("Best effort: ", cause, ", and ", confidence,
                         claim.kind == kEstimate ? estimate : " " + selection)};
  }
  if (claim.kind != kEstimate)
    return {"finite-sample", {}, "Certified " + confidence + ": " + selection};
  return {
      claim.has_ranges ? "finite-sample" : "asymptotic", {}, "Estimated: " + confidence + estimate};
}

}  // namespace

Guarantee GuaranteeParts::Describe() const {
  const std::string condition =
      absl::StrCat(hints.size() > 1 ? "if the hints " : "if the hint ", absl::StrJoin(hints, ", "),
                   hints.size() > 1 ? " hold" : " holds");
  Guarantee out{"exact", {}, "Exact: the answer that running every function on every row gives"};
  if (claim.kind != Claim::Kind::kExact) {
    out = DescribeClaim(claim);
  } else if (has_failed_calls || has_damaged_video) {
    out = {"best-effort",
           {},
           has_failed_calls ? "Best effort: rows may be missing, or hold NULL"
                            : "Best effort: rows may be missing, wrong or NULL"};
  } else if (!hints.empty()) {
    out = {"hinted", {}, "Hinted: exact " + condition};
  }
  if (has_failed_calls) out.sentence += ", with failed calls counted as unknown";
  if (has_damaged_video) out.sentence += ", with some video that could not be decoded";
  if (!hints.empty() && out.kind != "hinted") out.sentence += ", " + condition;
  for (const auto& [model, function] : models)
    absl::StrAppend(&out.sentence, ", with ", model, " for ", function);
  out.sentence += '.';
  out.hints.assign(hints.begin(), hints.end());
  return out;
}

}  // namespace viva
