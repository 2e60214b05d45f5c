#include "core/status.h"
#include "exec/accumulators.h"
#include "exec/grouper.h"
#include "exec/operator.h"

namespace viva {
namespace {

class Aggregate final : public Operator {
 public:
  Aggregate(const step::Aggregate& step, OperatorPtr input)
      : step_(step), input_(std::move(input)) {}

  NextBatch Next() override {
    if (!input_) return std::nullopt;
    Grouper grouper;
    Accumulators accumulators(step_.aggregates);
    std::vector<Batch> keys;
    while (true) {
      ASSIGN_OR_RETURN(const std::optional<Batch> batch, input_->Next());
      if (!batch) break;
      if (batch->size == 0) continue;
      Rows firsts;
      const Rows groups =
          grouper.Assign(std::span(batch->columns).first(step_.keys), batch->size, firsts);
      if (!firsts.empty()) keys.push_back(TakeKeys(*batch, step_.keys, firsts));
      accumulators.Add(*batch, groups, grouper.size());
    }
    input_.reset();
    // Without GROUP BY there is one group, even of no rows.
    if (step_.keys > 0 && keys.empty()) return std::nullopt;
    return accumulators.Emit(step_.keys == 0 ? Batch{.size = 1} : Batch::Concatenate(keys));
  }

 private:
  const step::Aggregate& step_;
  OperatorPtr input_;
};

class Distinct final : public Operator {
 public:
  Distinct(const step::Distinct& step, OperatorPtr input) : step_(step), input_(std::move(input)) {}

  NextBatch Next() override {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
    if (!batch || batch->size == 0) return batch;
    Rows firsts;
    grouper_.Assign(std::span(batch->columns).first(step_.keys), batch->size, firsts);
    return batch->Take(firsts);
  }

 private:
  const step::Distinct& step_;
  OperatorPtr input_;
  Grouper grouper_;
};

}  // namespace

OperatorPtr MakeAggregate(const step::Aggregate& aggregate, OperatorPtr input) {
  return std::make_unique<Aggregate>(aggregate, std::move(input));
}

OperatorPtr MakeDistinct(const step::Distinct& distinct, OperatorPtr input) {
  return std::make_unique<Distinct>(distinct, std::move(input));
}

}  // namespace viva
