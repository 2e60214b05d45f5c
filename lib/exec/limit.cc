#include <algorithm>
#include <limits>

#include "core/status.h"
#include "exec/operator.h"

namespace viva {
namespace {

class Limit final : public Operator {
 public:
  Limit(const step::Limit& step, OperatorPtr input)
      : input_(std::move(input)),
        to_skip_(step.offset),
        to_give_(step.count.value_or(std::numeric_limits<std::int64_t>::max())) {}

  NextBatch Next() override {
    if (to_give_ == 0) return std::nullopt;
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, input_->Next());
    if (!batch) return std::nullopt;
    const std::size_t begin = std::min(to_skip_, batch->size);
    const std::size_t count = std::min(to_give_, batch->size - begin);
    to_skip_ -= begin;
    to_give_ -= count;
    if (to_give_ == 0) input_.reset();
    return batch->Slice(begin, begin + count);
  }

 private:
  OperatorPtr input_;
  std::size_t to_skip_;
  std::size_t to_give_;
};

}  // namespace

OperatorPtr MakeLimit(const step::Limit& limit, OperatorPtr input) {
  return std::make_unique<Limit>(limit, std::move(input));
}

}  // namespace viva
