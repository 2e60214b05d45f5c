#include "vision/assignment.h"

#include <limits>
#include <queue>
#include <tuple>
#include <utility>

namespace viva {
namespace {

constexpr double kUnreached = std::numeric_limits<double>::infinity();

// Each row in turn finds, by Dijkstra's method, the cheapest chain of displacements that ends at a
// free column. To stay unpaired is to take a column of one's own, which gains nothing.
class Assignment {
 public:
  Assignment(std::span<const std::vector<Gain>> rows, std::size_t columns)
      : rows_(rows), real_columns_(columns), columns_(columns + rows.size()), held_(rows.size()) {}

  std::vector<std::optional<std::size_t>> Solve() && {
    for (std::size_t row = 0; row < rows_.size(); ++row) Add(row);
    std::vector<std::optional<std::size_t>> pairs(rows_.size());
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      if (held_[row].amount > 0) pairs[row] = held_[row].column;
    }
    return pairs;
  }

 private:
  struct Slot {
    std::optional<std::size_t> owner;
    double price = 0;
    // The rest are of the search under way.
    double distance = kUnreached;
    bool is_settled = false;
    std::size_t bidder = 0;
    double gain = 0;
  };
  // Among equals a free column comes first, since it ends the search.
  using Step = std::tuple<double, bool, std::size_t>;

  void Add(std::size_t row) {
    Reach(row, 0);
    std::size_t column = Settle();
    while (const std::optional<std::size_t> owner = columns_[column].owner) {
      Reach(*owner, columns_[column].distance + held_[*owner].amount - columns_[column].price);
      column = Settle();
    }
    const double length = columns_[column].distance;
    for (bool is_placed = false; !is_placed;) {
      Slot& slot = columns_[column];
      slot.owner = slot.bidder;
      is_placed = slot.bidder == row;
      column = std::exchange(held_[slot.bidder], {column, slot.gain}).column;
    }
    for (const std::size_t reached : std::exchange(reached_, {})) {
      Slot& slot = columns_[reached];
      slot = {slot.owner, slot.price + (slot.is_settled ? length - slot.distance : 0)};
    }
    queue_ = {};
  }

  void Reach(std::size_t row, double base) {
    const auto offer = [&](const Gain& gain) {
      Slot& slot = columns_[gain.column];
      const double distance = base - gain.amount + slot.price;
      if (slot.is_settled || distance >= slot.distance) return;
      if (slot.distance == kUnreached) reached_.push_back(gain.column);
      slot = {slot.owner, slot.price, distance, false, row, gain.amount};
      queue_.emplace(distance, slot.owner.has_value(), gain.column);
    };
    for (const Gain& gain : rows_[row]) offer(gain);
    offer({real_columns_ + row, 0});
  }

  std::size_t Settle() {
    while (true) {
      const std::size_t column = std::get<2>(queue_.top());
      queue_.pop();
      if (!std::exchange(columns_[column].is_settled, true)) return column;
    }
  }

  std::span<const std::vector<Gain>> rows_;
  std::size_t real_columns_;
  std::vector<Slot> columns_;
  std::vector<Gain> held_;  // By row.
  std::vector<std::size_t> reached_;
  std::priority_queue<Step, std::vector<Step>, std::greater<>> queue_;
};

}  // namespace

std::vector<std::optional<std::size_t>> BestPairs(std::span<const std::vector<Gain>> rows,
                                                  std::size_t columns) {
  return Assignment(rows, columns).Solve();
}

}  // namespace viva
