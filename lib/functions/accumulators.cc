#include "functions/accumulators.h"

#include <string>

#include "absl/container/flat_hash_set.h"

namespace viva {
namespace {

class DistinctRows final : public Accumulator {
 public:
  explicit DistinctRows(std::unique_ptr<Accumulator> inner) : inner_(std::move(inner)) {}

  void Add(std::span<const Column> args, const Rows& groups, std::size_t group_count) override {
    seen_.resize(group_count);
    Rows fresh;
    Rows their_groups;
    std::string key;
    for (std::uint32_t row = 0; row < groups.size(); ++row) {
      key.clear();
      for (const Column& arg : args) AppendKey(arg, row, key);
      if (!seen_[groups[row]].insert(key).second) continue;
      fresh.push_back(row);
      their_groups.push_back(groups[row]);
    }
    std::vector<Column> fewer;
    for (const Column& arg : args) fewer.push_back(arg.Take(fresh));
    inner_->Add(fewer, their_groups, group_count);
  }

  absl::StatusOr<Column> Emit(std::size_t count) override {
    seen_.erase(seen_.begin(),
                seen_.begin() + static_cast<std::ptrdiff_t>(std::min(count, seen_.size())));
    return inner_->Emit(count);
  }

 private:
  std::unique_ptr<Accumulator> inner_;
  std::vector<absl::flat_hash_set<std::string>> seen_;
};

}  // namespace

MakeAccumulator OfDistinctRows(MakeAccumulator inner) {
  return [inner = std::move(inner)] { return std::make_unique<DistinctRows>(inner()); };
}

}  // namespace viva
