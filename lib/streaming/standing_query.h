#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "engine/select.h"
#include "streaming/cursor.h"

namespace viva {

// The query of a subscription. Each of its answers is an ordinary query on some of the rows.
class StandingQuery {
 public:
  enum class Kind : std::uint8_t {
    kRows,     // Each new row is answered by itself.
    kEvents,   // Rows are merged into time_windows, which are delivered whole.
    kSliding,  // A RANGE with a SLIDE: an answer for each window.
    kLatest,   // Any other window: an answer whenever rows come.
  };

  // Checks that the query can be answered incrementally, and loads its models.
  static absl::StatusOr<StandingQuery> Of(Session& session, const Query& query,
                                          const std::shared_ptr<const Catalog>& catalog);

  Kind kind() const { return kind_; }
  const std::string& table() const { return table_; }
  // The window's RANGE and SLIDE, or zero where it has none.
  absl::Duration range() const {
    return absl::Microseconds(std::llround(window_.seconds.value_or(0) * 1e6));
  }
  absl::Duration slide() const {
    return absl::Microseconds(std::llround(window_.slide.value_or(0) * 1e6));
  }
  // Whether a shared pass over new rows makes just the calls that their answers need.
  bool is_shareable() const { return is_shareable_; }
  bool reads_durations() const { return reads_durations_; }
  // The seconds of one core that a row's calls take, as far as is known.
  double cost_of_a_row() const { return cost_of_a_row_; }

  // Plans the query on the rows of its table that pass `condition(the table's name)`. Only a
  // kLatest query keeps its window. One without a window gets no search, since more rows may come.
  using Condition = absl::FunctionRef<Expr(const std::string& name)>;
  absl::StatusOr<std::unique_ptr<PlannedSelect>> On(Session& session,
                                                    std::shared_ptr<const Catalog> catalog,
                                                    Condition condition) const;
  absl::StatusOr<std::unique_ptr<PlannedSelect>> On(Session& session,
                                                    std::shared_ptr<const Catalog> catalog,
                                                    std::span<const FrameSpan> spans) const {
    return On(session, std::move(catalog),
              [&](const std::string& name) { return IsInSpans(name, spans); });
  }

  // The plan node that merges the events of a kEvents query, or null.
  static node::MergeWindows* MergeIn(QueryPlan& plan);

 private:
  explicit StandingQuery(Query query) : query_(std::move(query)) {}

  absl::Status FindTableIn(const Catalog& catalog);
  absl::Status CheckGoesRowByRow(const QueryPlan& plan);

  Query query_;
  std::string table_;
  Kind kind_ = Kind::kRows;
  StreamWindow window_;
  bool is_shareable_ = false;
  bool reads_durations_ = false;
  double cost_of_a_row_ = 0;
};

}  // namespace viva
