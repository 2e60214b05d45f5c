#include <algorithm>
#include <cmath>

#include "exec/promises.h"
#include "exec/search.h"
#include "stats/selection.h"

namespace viva {
namespace {

// Runs a selection to its guarantee, or to the end of the budget, and then gives the rows selected.
class CertifiedSearch final : public Search {
 public:
  using Search::Search;

 private:
  absl::StatusOr<bool> Advance() override {
    while (!survey_.is_whole()) RETURN_IF_ERROR(Extend());
    ASSIGN_OR_RETURN(const Population population, survey_.PopulationOf(0, survey_.size()));
    const Accuracy& asked = step_.accuracy;
    const std::unique_ptr<Selection> selection =
        asked.precision
            ? SelectForPrecision(population, *asked.precision, ConfidenceOf(asked), SeedOf(asked))
            : SelectForRecall(population, asked.recall.value_or(1), ConfidenceOf(asked),
                              SeedOf(asked));
    Rows known = RowRange(0, survey_.size());
    std::erase_if(known, [&](std::uint32_t row) { return verdicts_[row] == Verdict::kUnknown; });
    selection->Know(known, Outcomes(known));
    RateClues(population, 0);

    std::size_t unknown = survey_.size() - known.size();
    for (Stopwatch since_shown; !IsSpent();) {
      const Rows rows = selection->Propose(rows_a_round_);
      if (rows.empty()) break;
      RETURN_IF_ERROR(Test(rows));
      for (const std::uint32_t& row : rows) {
        if (verdicts_[row] != Verdict::kFailed) continue;
        Give({&row, 1});
        return false;
      }
      const std::vector<std::uint8_t> outcomes = Outcomes(rows);
      selection->Observe(outcomes);
      unknown -= outcomes.size();
      if (outcomes.size() < rows.size()) break;
      if (since_shown.seconds() < kSecondsBetweenEstimates) continue;
      const double bound = selection->Bound();
      context_.monitor.progress.estimates = {
          {asked.precision ? "precision" : "recall", bound, bound, 1}};
      since_shown = {};
    }
    if (!context_.rehearsal) RateClues(population, 0);
    Rows selected = selection->Selected();
    const auto with_failures = static_cast<double>(selected.size());
    const bool has_failures = !asked.precision && std::erase_if(selected, [&](std::uint32_t row) {
                                                    return HasFailed(row);
                                                  }) > 0;
    // Recall was reckoned as if each row that failed were a hit, and given.
    const double bound = selection->Bound() *
                         (has_failures ? static_cast<double>(selected.size()) / with_failures : 1);
    Ending ending = selection->IsDone() ? Ending::kMet : Ending::kSpent;
    if (has_failures && bound < asked.recall.value_or(1)) ending = Ending::kFailures;
    if (unknown > 0 || has_failures)
      context_.tally->Promise(SelectionPromise(asked, ending, bound));
    Give(selected);
    return false;
  }

  bool HasFailed(std::uint32_t row) const {
    return context_.tally->IsUnknown(survey_.frames()[row]);
  }

  // Up to the first that is unknown, since draws count only in the order drawn.
  std::vector<std::uint8_t> Outcomes(const Rows& rows) const {
    std::vector<std::uint8_t> outcomes;
    for (const std::uint32_t row : rows) {
      if (verdicts_[row] == Verdict::kUnknown) break;
      outcomes.push_back(HasFailed(row) ? !step_.accuracy.precision
                                        : verdicts_[row] == Verdict::kHit);
    }
    return outcomes;
  }
};

}  // namespace

OperatorPtr MakeCertifiedSearch(const Search::Parts& parts) {
  return std::make_unique<CertifiedSearch>(parts);
}

}  // namespace viva
