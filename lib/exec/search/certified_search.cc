#include <algorithm>
#include <cmath>

#include "exec/search/search.h"
#include "stats/selection.h"

namespace viva {
namespace {

// Runs a selection to its guarantee, or to the end of the budget, and then gives the rows selected.
class CertifiedSearch final : public Search {
 public:
  using Search::Search;

 private:
  absl::StatusOr<bool> Advance() override {
    while (!candidates_.is_whole()) RETURN_IF_ERROR(Extend());
    std::size_t unknown = std::ranges::count(verdicts_, Verdict::kUnknown);
    ASSIGN_OR_RETURN(const Population population,
                     candidates_.PopulationOf(0, candidates_.size(), {unknown}));
    const Accuracy& asked = node_.accuracy;
    const std::unique_ptr<Selection> selection =
        asked.precision
            ? SelectForPrecision(population, *asked.precision, ConfidenceOf(asked), SeedOf(asked))
            : SelectForRecall(population, asked.recall.value_or(1), ConfidenceOf(asked),
                              SeedOf(asked));
    Rows known = RowRange(0, candidates_.size());
    std::erase_if(known, [&](std::uint32_t row) { return verdicts_[row] == Verdict::kUnknown; });
    selection->Know(known, Outcomes(known));
    RateProxies(population, 0);

    for (Stopwatch since_shown; !context_.IsBudgetSpent();) {
      const Rows rows = selection->Propose(rows_per_round_);
      if (rows.empty()) break;
      RETURN_IF_ERROR(Test(rows));
      for (const std::uint32_t& row : rows) {
        if (verdicts_[row] != Verdict::kFailed) continue;
        Emit({&row, 1});
        return false;
      }
      const std::vector<std::uint8_t> outcomes = Outcomes(rows);
      selection->Observe(outcomes);
      unknown -= outcomes.size();
      if (outcomes.size() < rows.size()) break;
      if (since_shown.seconds() < kSecondsBetweenEstimates) continue;
      const double bound = selection->Bound();
      context_.monitor().progress.estimates = {
          {asked.precision ? "precision" : "recall", bound, bound, 1}};
      since_shown = {};
    }
    if (context_.proxy_rating == ProxyRating::kAllRows) RateProxies(population, 0);
    Rows selected = selection->Selected();
    const auto with_failures = static_cast<double>(selected.size());
    const auto has_failed = [&](std::uint32_t row) { return HasFailed(row); };
    const bool has_failures = !asked.precision && std::erase_if(selected, has_failed) > 0;
    // The bound on recall counted each failed row as a hit that is returned.
    const double bound = selection->Bound() *
                         (has_failures ? static_cast<double>(selected.size()) / with_failures : 1);
    Claim claim{asked.precision ? Claim::Kind::kPrecision : Claim::Kind::kRecall,
                selection->IsDone() ? Claim::Ending::kMet : Claim::Ending::kBudgetSpent,
                ConfidenceOf(asked), asked.precision.value_or(asked.recall.value_or(1))};
    if (has_failures && bound < asked.recall.value_or(1))
      claim.ending = Claim::Ending::kCallsFailed;
    if (claim.ending != Claim::Ending::kMet) claim.share = std::floor(bound * 1000) / 1000;
    if (unknown > 0 || has_failures) context_.metrics->SetClaim(claim);
    Emit(selected);
    return false;
  }

  bool HasFailed(std::uint32_t row) const {
    return context_.metrics->IsUnknown(candidates_.frames()[row]);
  }

  // The rows' outcomes up to the first unknown one, since draws count only in the order drawn.
  std::vector<std::uint8_t> Outcomes(const Rows& rows) const {
    std::vector<std::uint8_t> outcomes;
    for (const std::uint32_t row : rows) {
      if (verdicts_[row] == Verdict::kUnknown) break;
      outcomes.push_back(HasFailed(row) ? !node_.accuracy.precision
                                        : verdicts_[row] == Verdict::kHit);
    }
    return outcomes;
  }
};

const bool kCertifiedSearch = Search::Register<CertifiedSearch>(node::Search::Kind::kCertified);

}  // namespace
}  // namespace viva
