#include "exec/operators/join_table.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "core/interrupt.h"
#include "core/status.h"
#include "exec/operator.h"
#include "exec/operators/ordering.h"

namespace viva {
namespace {

using Limits = std::numeric_limits<std::int64_t>;

// The key columns with a row for each element of the first, if that is a list of keys. `parents`
// gets the row that each came from.
std::vector<Column> KeysOf(const JoinProbe& join_probe, const Batch& batch,
                           std::size_t JoinProbe::Test::* slot, bool first_is_list, Rows& parents) {
  std::vector<Column> keys;
  if (first_is_list) parents = ParentsOf(batch.columns[join_probe.equal[0].*slot]);
  for (const JoinProbe::Test& test : join_probe.equal) {
    const Column& column = batch.columns[test.*slot];
    keys.push_back(!first_is_list ? column : keys.empty() ? column.child(0) : column.Take(parents));
  }
  return keys;
}

// An ASOF search always goes downward, so for one that is to go upward all keys are inverted.
bool IsFlipped(const JoinProbe& join_probe) { return join_probe.nearest && join_probe.at_least; }

}  // namespace

JoinTable::JoinTable(JoinProbe join_probe, Batch rows)
    : join_probe_(std::move(join_probe)), rows_(std::move(rows)) {
  Rows parents = RowRange(0, rows_.size);
  Batch keys{.columns = KeysOf(join_probe_, rows_, &JoinProbe::Test::column,
                               join_probe_.any_element == JoinProbe::AnyElement::kColumn, parents)};
  Rows usable = RowRange(0, parents.size());
  for (const Column& key : keys.columns)
    std::erase_if(usable, [&](std::uint32_t i) { return key.IsNull(i); });
  for (const auto& bound : {join_probe_.at_most, join_probe_.at_least}) {
    if (bound)
      std::erase_if(
          usable, [&](std::uint32_t i) { return rows_.columns[bound->column].IsNull(parents[i]); });
  }
  Rows groups;
  for (std::span<const std::uint32_t> rest = usable; !rest.empty();) {
    CheckInterrupt();
    const auto some = rest.first(std::min(rest.size(), 16 * kBatchRows));
    Rows firsts;
    const Rows own =
        groups_.Assign(keys.Take(Rows(some.begin(), some.end())).columns, some.size(), firsts);
    groups.insert(groups.end(), own.begin(), own.end());
    rest = rest.subspan(some.size());
  }

  starts_.resize(groups_.size() + 1);
  for (const std::uint32_t group : groups) ++starts_[group + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  entries_.resize(usable.size());
  Rows next = starts_;
  InterruptCounter check_interrupt;
  for (std::size_t i = 0; i < usable.size(); ++i) {
    check_interrupt();
    Entry& entry = entries_[next[groups[i]]++];
    entry.row = parents[usable[i]];
    if (join_probe_.at_most)
      entry.low = OrderKey(rows_.columns[join_probe_.at_most->column].data(), entry.row);
    if (join_probe_.at_least)
      entry.high = OrderKey(rows_.columns[join_probe_.at_least->column].data(), entry.row);
    if (IsFlipped(join_probe_)) entry.low = ~entry.high;
  }
  for (std::size_t group = 0;
       (join_probe_.at_most || join_probe_.at_least) && group < groups_.size(); ++group) {
    const std::span entries(entries_.begin() + starts_[group],
                            entries_.begin() + starts_[group + 1]);
    const auto before = [&](const Entry& a, const Entry& b) {
      check_interrupt();
      return a.low < b.low;
    };
    if (!std::ranges::is_sorted(entries, before)) std::ranges::stable_sort(entries, before);
    SetReach(entries);
  }
}

std::int64_t JoinTable::SetReach(std::span<Entry> entries) {
  if (entries.empty()) return Limits::min();
  const std::size_t middle = entries.size() / 2;
  return entries[middle].reach = std::max({entries[middle].high, SetReach(entries.first(middle)),
                                           SetReach(entries.subspan(middle + 1))});
}

JoinTable::Search::Search(const JoinTable& table, Batch arguments, const JoinTables& tables)
    : table_(table),
      join_probe_(table.join_probe_),
      tables_(tables),
      arguments_(std::move(arguments)) {
  Rows parents;
  const std::vector<Column> keys =
      KeysOf(join_probe_, arguments_, &JoinProbe::Test::argument,
             join_probe_.any_element == JoinProbe::AnyElement::kArgument, parents);
  groups_ = table.groups_.Find(keys, keys.empty() ? arguments_.size : keys[0].size());
}

JoinTable::Search::Matches JoinTable::Search::Next(std::size_t enough) {
  Matches matches{.begin = next_};
  // The residual condition may reject any candidate, and a list may name one twice.
  const bool is_final = !join_probe_.rest &&
                        (enough == 1 || join_probe_.any_element == JoinProbe::AnyElement::kNeither);
  const std::size_t most = is_final ? std::min(enough, table_.entries_.size()) : Limits::max();
  for (; next_ < arguments_.size && matches.found.size() < kBatchRows; ++next_) {
    AddCandidates(next_, matches.found.size() + most, matches.found);
    while (matches.rows.size() < matches.found.size()) matches.rows.push_back(next_);
  }
  matches.end = next_;
  if (join_probe_.rest) TestRest(matches);
  return matches;
}

void JoinTable::Search::AddCandidates(std::size_t row, std::size_t limit, Rows& found) {
  std::span<const std::uint32_t> groups(groups_.data() + row, 1);
  if (join_probe_.any_element == JoinProbe::AnyElement::kArgument) {
    const std::vector<std::uint32_t>& offsets =
        arguments_.columns[join_probe_.equal[0].argument].data().offsets;
    groups = {groups_.data() + offsets[row], groups_.data() + offsets[row + 1]};
  }
  if (std::ranges::all_of(groups, [](std::uint32_t group) { return group == Grouper::kNone; }))
    return;

  // Keys are integers, so a strict bound is an inclusive one that is moved by `offset`.
  const auto read = [&](const std::optional<JoinProbe::Test>& test, std::int64_t offset,
                        std::int64_t& bound) {
    if (!test) return true;
    const Column& argument = arguments_.columns[test->argument];
    return !argument.IsNull(row) && !__builtin_add_overflow(OrderKey(argument.data(), row),
                                                            test->strict ? offset : 0, &bound);
  };
  if (!read(join_probe_.at_most, -1, most_low_) || !read(join_probe_.at_least, 1, least_high_))
    return;
  if (IsFlipped(join_probe_)) most_low_ = ~least_high_;

  const auto first = static_cast<std::ptrdiff_t>(found.size());
  for (const std::uint32_t group : groups) {
    if (group == Grouper::kNone) continue;
    const std::size_t begin = table_.starts_[group];
    const std::size_t end = table_.starts_[group + 1];
    join_probe_.nearest
        ? AddNearest(begin, end, found)
        : AddOverlapping(std::span(table_.entries_).subspan(begin, end - begin), limit, found);
  }
  if (join_probe_.any_element == JoinProbe::AnyElement::kNeither || std::ssize(found) - first < 2)
    return;
  std::sort(found.begin() + first, found.end());
  found.erase(std::unique(found.begin() + first, found.end()), found.end());
}

void JoinTable::Search::AddOverlapping(std::span<const Entry> entries, std::size_t limit,
                                       Rows& found) const {
  if (!join_probe_.at_least) {
    for (const Entry& entry : entries) {
      if (entry.low > most_low_ || found.size() >= limit) return;
      found.push_back(entry.row);
    }
    return;
  }
  while (!entries.empty() && found.size() < limit) {
    const std::size_t middle = entries.size() / 2;
    const Entry& root = entries[middle];
    if (root.reach < least_high_) return;
    if (root.low > most_low_) {
      entries = entries.first(middle);
      continue;
    }
    if (middle > 0 && entries[middle / 2].reach >= least_high_)
      AddOverlapping(entries.first(middle), limit, found);
    if (root.high >= least_high_) found.push_back(root.row);
    entries = entries.subspan(middle + 1);
  }
}

void JoinTable::Search::AddNearest(std::size_t begin, std::size_t end, Rows& found) {
  const std::vector<Entry>& entries = table_.entries_;
  const auto is_nearest = [&](std::size_t i) {
    return i >= begin && i < end && entries[i].low <= most_low_ &&
           (i + 1 == end || entries[i + 1].low > most_low_);
  };
  // Rows mostly come in order of time.
  if (is_nearest(nearest_ + 1)) ++nearest_;
  if (!is_nearest(nearest_)) {
    const Entry* after = std::ranges::upper_bound(entries.data() + begin, entries.data() + end,
                                                  most_low_, {}, &Entry::low);
    if (after == entries.data() + begin) return;
    nearest_ = after - entries.data() - 1;
  }
  found.push_back(entries[nearest_].row);
}

void JoinTable::Search::TestRest(Matches& matches) const {
  Batch pairs{matches.rows.size()};
  for (const JoinProbe::Operand& operand : join_probe_.operands) {
    pairs.columns.push_back(operand.is_column
                                ? table_.rows_.columns[operand.index].Take(matches.found)
                                : arguments_.columns[operand.index].Take(matches.rows));
  }
  const Outcome test = Evaluator(pairs, tables_).Filter(*join_probe_.rest, RowRange(0, pairs.size));
  std::size_t kept = 0;
  for (std::size_t i = 0; i < pairs.size; ++i) {
    if (test.faults.Has(i)) {
      matches.faults.emplace_back(matches.rows[i], test.faults[i]);
    } else if (test.values.IsTrue(i)) {
      matches.rows[kept] = matches.rows[i];
      matches.found[kept++] = matches.found[i];
    }
  }
  matches.rows.resize(kept);
  matches.found.resize(kept);
}

Outcome JoinTable::Search::Exists() {
  std::vector<std::uint8_t> exists(arguments_.size);
  Faults faults;
  while (!done() && !tables_.abandoned) {
    const Matches matches = Next(1);
    for (const std::uint32_t row : matches.rows) exists[row] = true;
    for (const auto& [row, fault] : matches.faults) {
      if (!exists[row]) faults.Set(row, fault);
    }
  }
  // The fault keeps anything that is computed from an unfinished search out of the cache.
  for (; !done(); ++next_) faults.Set(next_, Stopped());
  return {Column({.type = Type::Boolean(), .size = arguments_.size, .bools = std::move(exists)}),
          std::move(faults)};
}

Outcome JoinTable::Search::Fetch() {
  Rows rows;
  Rows found;
  Faults faults;
  while (!done() && !tables_.abandoned) {
    const Matches matches = Next(2);
    for (const auto& [row, fault] : matches.faults) faults.Set(row, fault);
    for (std::size_t i = 0; i < matches.rows.size(); ++i) {
      if (!rows.empty() && rows.back() == matches.rows[i]) {
        faults.Set(rows.back(),
                   QueryError("a subquery that stands for one value gave several rows"));
        continue;
      }
      rows.push_back(matches.rows[i]);
      found.push_back(matches.found[i]);
    }
  }
  for (; !done(); ++next_) faults.Set(next_, Stopped());
  const Column& fetched = table_.rows_.columns[join_probe_.fetched.value_or(0)];
  return {fetched.Take(found).Spread(rows, arguments_.size), std::move(faults)};
}

}  // namespace viva
