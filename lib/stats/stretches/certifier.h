#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "stats/outcome_table.h"
#include "stats/stretches/exposure_bound.h"
#include "stats/stretches/stretch_selection.h"

namespace viva {

// A set of rows, and what holds of it.
struct Certificate {
  RowMask rows;
  double size = 0;
  double most_wrong = 0;  // The misses among the rows.
  double recall = 0;
};

// Holds the outcomes and the two audits, and says what they prove of any set of rows. All of its
// certificates hold together, with the confidence. No prediction enters them.
class Certifier {
 public:
  // Both must outlive the certifier.
  Certifier(const Population& population, const StretchOptions& options);

  void Propose(std::uint32_t row) { outcomes_.Propose(row); }
  // Each outcome is as for Selection.
  void Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> outcomes);

  // The untested rows among these and all known hits, less the windows that are too short.
  RowMask Complete(RowMask rows) const;
  // `rows` is complete.
  Certificate Certify(RowMask rows) const;
  // An earlier certificate, with what has been learnt since.
  Certificate Update(const Certificate& earlier) const;
  bool IsPrecise(const Certificate& certificate) const;

  // What each audit takes the rows for, if these are selected.
  std::vector<ExposureBound::Role> RolesForPrecision(const RowMask& rows) const;
  std::vector<ExposureBound::Role> RolesForRecall(const RowMask& rows) const;

  const OutcomeTable& outcomes() const { return outcomes_; }
  const RowMask& hits() const { return hits_; }
  // The rows that may be hits, and in a window that is long enough.
  const RowMask& possible() const { return possible_; }

  ExposureBound wrong_rows;   // Its marks are misses.
  ExposureBound missed_rows;  // Its marks are hits in long windows.

 private:
  double RecallOf(const Certificate& certificate) const;

  const StretchOptions& options_;
  OutcomeTable outcomes_;  // A failed test is a miss here.
  RowNumbers failed_;
  RowMask hits_;
  RowMask possible_;  // A failed test is a hit here, and in the next.
  RowMask certain_;   // The hits that are known to be in a long window.
};

}  // namespace viva
