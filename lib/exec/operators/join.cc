#include "core/status.h"
#include "exec/operator.h"
#include "exec/operators/join_table.h"

namespace viva {
namespace {

// Probes a build side, and keeps the order of its input. A row may have many matches, so one input
// batch may give several.
class Join final : public Operator {
 public:
  Join(const node::Join& node, OperatorPtr input, QueryContext& context)
      : node_(node),
        input_(std::move(input)),
        context_(context),
        table_(*context.join_tables->by_probe[node_.join_probe]) {}

  NextBatch Next() override {
    RETURN_IF_ERROR(context_.Poll());
    if (!search_ || search_->done()) {
      ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
      if (!batch || batch->size == 0) return batch;
      batch_ = *std::move(batch);
      Batch arguments{batch_.size};
      for (const std::size_t slot : node_.arguments)
        arguments.columns.push_back(batch_.columns[slot]);
      search_.emplace(table_, std::move(arguments), *context_.join_tables);
    }
    const JoinTable::Search::Matches matches = search_->Next();
    if (!matches.faults.empty()) return matches.faults.front().second;
    Rows places;
    Batch out =
        TakeNeeded(batch_, node_.keeps_unmatched ? WithUnmatched(matches, places) : matches.rows,
                   node_.needed);
    for (std::size_t i = 0; out.columns.size() < node_.needed.size(); ++i) {
      const bool needed = node_.needed[out.columns.size()].has_value();
      const Column values = needed ? table_.rows().columns[i].Take(matches.found) : Column();
      out.columns.push_back(needed && values.size() < out.size ? values.Spread(places, out.size)
                                                               : values);
    }
    return out;
  }

  std::optional<Window> watermark() const override {
    return !search_ || search_->done() ? input_->watermark() : std::nullopt;
  }

 private:
  // Lists each row once for each match, or once if it has none. `places` gets the matches' places.
  static Rows WithUnmatched(const JoinTable::Search::Matches& matches, Rows& places) {
    Rows rows;
    for (auto row = static_cast<std::uint32_t>(matches.begin); row < matches.end; ++row) {
      const auto is_matched = [&] {
        return places.size() < matches.rows.size() && matches.rows[places.size()] == row;
      };
      do {
        if (is_matched()) places.push_back(rows.size());
        rows.push_back(row);
      } while (is_matched());
    }
    return rows;
  }

  const node::Join& node_;
  OperatorPtr input_;
  QueryContext& context_;
  const JoinTable& table_;
  Batch batch_;
  std::optional<JoinTable::Search> search_;
};

}  // namespace

OperatorPtr MakeJoin(const node::Join& join, OperatorPtr input, QueryContext& context) {
  return std::make_unique<Join>(join, std::move(input), context);
}

}  // namespace viva
