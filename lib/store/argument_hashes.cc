#include "store/argument_hashes.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>

#include "core/short_digests.h"

namespace viva {
namespace {

// Whether the key of each value is a byte of 1 and then the value's own 8 bytes.
bool HasPlainKeys(const Column& column) {
  const Layout layout = LayoutOf(column.type());
  const auto is_special = [](double x) { return std::isnan(x) || (x == 0 && std::signbit(x)); };
  return !column.has_nulls() &&
         (layout == Layout::kInt ||
          (layout == Layout::kDouble && std::ranges::none_of(column.data().doubles, is_special)));
}

std::vector<std::int64_t> HashEachRow(std::span<const Column> arguments) {
  std::vector<std::size_t> ends(arguments[0].size());
  std::string keys;
  if (!std::ranges::all_of(arguments, HasPlainKeys)) {
    for (std::size_t row = 0; row < ends.size(); ++row) {
      for (const Column& argument : arguments) AppendKey(argument, row, keys);
      ends[row] = keys.size();
    }
    return ShortDigests(keys, ends);
  }
  constexpr std::size_t kKeyBytes = 9;
  const std::size_t stride = kKeyBytes * arguments.size();
  keys.assign(stride * ends.size(), 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Column::Data& data = arguments[i].data();
    const auto values = data.ints.empty() ? std::as_bytes(std::span(data.doubles))
                                          : std::as_bytes(std::span(data.ints));
    for (std::size_t row = 0; row < ends.size(); ++row)
      std::memcpy(&keys[row * stride + i * kKeyBytes + 1], &values[8 * row], 8);
  }
  for (std::size_t row = 0; row < ends.size(); ++row) ends[row] = (row + 1) * stride;
  return ShortDigests(keys, ends);
}

void FlagChanges(const auto& values, std::span<std::uint8_t> changes) {
  for (std::size_t row = 1; row < values.size(); ++row)
    changes[row] |= static_cast<std::uint8_t>(values[row] != values[row - 1]);
}

// Sets the flag of each row that may differ from the row before.
void FlagChangedRows(const Column& column, std::span<std::uint8_t> changes) {
  const Column::Data& data = column.data();
  if (column.type().is_list()) {
    std::ranges::fill(changes, 1);
    return;
  }
  FlagChanges(data.valid, changes);
  FlagChanges(data.bools, changes);
  FlagChanges(data.ints, changes);
  FlagChanges(data.doubles, changes);
  FlagChanges(data.codes, changes);
  for (const Column& child : data.children) FlagChangedRows(child, changes);
}

// A number from 0 for each row, which is equal only for rows that are.
struct RowGroups {
  Rows of_row;
  Rows members;  // A row of each group.
};

RowGroups GroupByCode(const Column& texts) {
  RowGroups groups{.of_row = Rows(texts.size())};
  Rows known(texts.data().dictionary->size());  // One more than each code's group.
  for (std::uint32_t row = 0; row < texts.size(); ++row) {
    std::uint32_t& group = known[texts.data().codes[row]];
    if (group == 0) {
      groups.members.push_back(row);
      group = groups.members.size();
    }
    groups.of_row[row] = group - 1;
  }
  return groups;
}

// None if too few rows repeat for grouping to pay.
std::optional<RowGroups> GroupEqualRows(std::span<const Column> arguments) {
  const Column& first = arguments[0];
  if (arguments.size() == 1 && first.type() == Type::Text() && !first.has_nulls() &&
      first.data().dictionary->size() < first.size())
    return GroupByCode(first);
  std::vector<std::uint8_t> changes(first.size());
  changes[0] = 1;
  for (const Column& argument : arguments) FlagChangedRows(argument, changes);
  if (CountSet(changes) > changes.size() / 2) return std::nullopt;
  RowGroups groups{Rows(changes.size()), RowsWhere(changes)};
  for (std::size_t row = 1; row < changes.size(); ++row)
    groups.of_row[row] = groups.of_row[row - 1] + changes[row];
  return groups;
}

}  // namespace

std::vector<std::int64_t> HashesOfArguments(std::span<const Column> arguments) {
  if (arguments[0].size() == 0) return {};
  const std::optional<RowGroups> groups = GroupEqualRows(arguments);
  if (!groups) return HashEachRow(arguments);
  std::vector<Column> distinct;
  for (const Column& argument : arguments) distinct.push_back(argument.Take(groups->members));
  const std::vector<std::int64_t> of_group = HashEachRow(distinct);
  std::vector<std::int64_t> hashes(groups->of_row.size());
  std::ranges::transform(groups->of_row, hashes.begin(),
                         [&](std::uint32_t group) { return of_group[group]; });
  return hashes;
}

}  // namespace viva
