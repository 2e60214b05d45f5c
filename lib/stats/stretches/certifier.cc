#include "stats/stretches/certifier.h"

#include <algorithm>
#include <utility>

namespace viva {
namespace {

// The audit of recall draws from all the other rows, so it is by far the dearer, and gets most of
// the risk. A recall of 1 is shown without draws.
double RiskOfRecall(const StretchOptions& options) {
  return options.recall.value_or(1) < 1 ? 0.8 * (1 - options.confidence) : 0;
}

}  // namespace

Certifier::Certifier(const Population& population, const StretchOptions& options)
    : wrong_rows(population.size, 1 - options.confidence - RiskOfRecall(options)),
      missed_rows(population.size, RiskOfRecall(options)),
      options_(options),
      outcomes_(population),
      hits_(population.size),
      possible_(population.size, 1),
      certain_(population.size) {
  Know({}, {});
}

void Certifier::Know(std::span<const std::uint32_t> rows, std::span<const std::uint8_t> outcomes) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!outcomes_.Know(rows[i], outcomes[i] == 1)) continue;
    hits_[rows[i]] = outcomes[i] == 1;
    if (outcomes[i] == 0) possible_[rows[i]] = 0;
    if (outcomes[i] == kTestFailed) failed_.push_back(rows[i]);
  }
  certain_ = hits_;
  for (const std::uint32_t row : failed_) certain_[row] = 1;
  if (!options_.windows) return;
  options_.windows->DropShort(possible_);
  options_.windows->DropShort(certain_);
}

RowMask Certifier::Complete(RowMask rows) const {
  for (std::uint32_t row = 0; row < rows.size(); ++row)
    rows[row] = (outcomes_.IsKnown(row) ? hits_[row] : rows[row]) & possible_[row];
  if (options_.windows) options_.windows->DropShort(rows);
  return rows;
}

std::vector<ExposureBound::Role> Certifier::RolesForPrecision(const RowMask& rows) const {
  using enum ExposureBound::Role;
  std::vector<ExposureBound::Role> roles(rows.size());
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    const ExposureBound::Role known = hits_[row] ? kUnmarked : kMarked;
    const ExposureBound::Role unknown = rows[row] ? kCounted : kOther;
    roles[row] = outcomes_.IsKnown(row) ? known : unknown;
  }
  return roles;
}

std::vector<ExposureBound::Role> Certifier::RolesForRecall(const RowMask& rows) const {
  using enum ExposureBound::Role;
  std::vector<ExposureBound::Role> roles(rows.size());
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    const ExposureBound::Role unsure = rows[row] || outcomes_.IsKnown(row) ? kOther : kCounted;
    const ExposureBound::Role possible = certain_[row] ? kMarked : unsure;
    roles[row] = possible_[row] ? possible : kUnmarked;
  }
  return roles;
}

Certificate Certifier::Certify(RowMask rows) const {
  Certificate certificate{.size = static_cast<double>(std::ranges::count(rows, 1)),
                          .most_wrong = wrong_rows.Most(RolesForPrecision(rows))};
  certificate.rows = std::move(rows);
  if (IsPrecise(certificate)) certificate.recall = RecallOf(certificate);
  return certificate;
}

double Certifier::RecallOf(const Certificate& certificate) const {
  const RowMask& rows = certificate.rows;
  double missed = missed_rows.Most(RolesForRecall(rows));
  for (std::uint32_t row = 0; row < rows.size(); ++row)
    missed += outcomes_.IsKnown(row) && possible_[row] && !rows[row];
  const double found = certificate.size - certificate.most_wrong;
  return missed > 0 ? found / (found + missed) : 1;
}

// Adding hits and taking out misses lowers neither the precision nor the recall. Dropping a window
// that a miss has made too short may lower both.
Certificate Certifier::Update(const Certificate& earlier) const {
  Certificate now = Certify(Complete(earlier.rows));
  double found_wrong = 0;
  bool has_dropped = false;
  for (std::uint32_t row = 0; row < now.rows.size(); ++row) {
    if (!earlier.rows[row] || now.rows[row]) continue;
    const bool is_wrong = outcomes_[row] == RowState::kMiss;
    found_wrong += is_wrong;
    has_dropped |= !is_wrong || possible_[row];
  }
  now.most_wrong = std::clamp(earlier.most_wrong - found_wrong, 0.0, now.most_wrong);
  now.recall = std::max(RecallOf(now), has_dropped ? 0 : earlier.recall);
  const bool keeps_recall = now.recall >= std::min(earlier.recall, options_.recall.value_or(0));
  return IsPrecise(now) && keeps_recall ? now : earlier;
}

bool Certifier::IsPrecise(const Certificate& certificate) const {
  return certificate.size - certificate.most_wrong >= options_.precision * certificate.size;
}

}  // namespace viva
