#include <algorithm>

#include "core/status.h"
#include "exec/operator.h"

namespace viva {
namespace {

class Unnest final : public Operator {
 public:
  Unnest(const node::Unnest& node, OperatorPtr input) : node_(node), input_(std::move(input)) {}

  NextBatch Next() override {
    if (next_row_ == batch_.size) {
      ASSIGN_OR_RETURN(std::optional<Batch> batch, input_->Next());
      if (!batch || batch->size == 0) return batch;
      batch_ = *std::move(batch);
      next_row_ = 0;
    }
    if (node_.exprs.size() == 1 && next_row_ == 0 && Lists(0).child(0).size() <= 16 * kBatchRows)
      return Whole();

    // Long lists make many rows, so one input batch may give several.
    Rows parents;
    std::vector<Rows> elements(node_.exprs.size());
    std::vector<Rows> places(node_.exprs.size());
    for (; next_row_ < batch_.size && parents.size() < kBatchRows; ++next_row_) {
      std::size_t end = parents.size();
      for (std::size_t i = 0; i < elements.size(); ++i) {
        const std::vector<std::uint32_t>& offsets = Lists(i).data().offsets;
        std::size_t place = parents.size();
        for (auto element = offsets[next_row_]; element < offsets[next_row_ + 1]; ++element) {
          elements[i].push_back(element);
          places[i].push_back(place++);
        }
        end = std::max(end, place);
      }
      parents.resize(end, next_row_);
    }
    Batch out = TakeNeeded(batch_, parents, node_.needed);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      const Column values = Lists(i).child(0).Take(elements[i]);
      out.columns.push_back(values.size() == out.size ? values
                                                      : values.Spread(places[i], out.size));
    }
    return out;
  }

  std::optional<Window> watermark() const override {
    return next_row_ == batch_.size ? input_->watermark() : std::nullopt;
  }

 private:
  // The elements of one column of lists are a column already.
  Batch Whole() {
    next_row_ = batch_.size;
    const Column& elements = Lists(0).child(0);
    const bool repeats = std::any_of(node_.needed.begin(), node_.needed.end() - 1,
                                     [](auto demand) { return demand.has_value(); });
    Batch out = TakeNeeded(batch_, repeats ? ParentsOf(Lists(0)) : Rows(), node_.needed);
    out.size = elements.size();
    out.columns.push_back(elements);
    return out;
  }
  const Column& Lists(std::size_t expr) const {
    return batch_.columns[node_.exprs[expr]->args[0]->slot];
  }

  const node::Unnest& node_;
  OperatorPtr input_;
  Batch batch_;
  std::size_t next_row_ = 0;
};

}  // namespace

OperatorPtr MakeUnnest(const node::Unnest& unnest, OperatorPtr input) {
  return std::make_unique<Unnest>(unnest, std::move(input));
}

}  // namespace viva
