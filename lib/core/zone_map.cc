#include "core/zone_map.h"

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "core/detection.h"

namespace viva {
namespace {

constexpr std::size_t kMaxZoneMapTexts = 128;

Rows Extremes(const Column& column) {
  Rows rows = RowRange(0, column.size());
  std::erase_if(rows, [&](std::uint32_t row) { return column.IsNull(row); });
  if (rows.empty()) return rows;
  const auto [least, greatest] =
      std::ranges::minmax(rows, [&](auto a, auto b) { return Compare(column, a, column, b) < 0; });
  return {least, greatest};
}

// A row for each text: the one with the best score, if there are scores. None if they are too many.
std::optional<Rows> RowOfEachText(const Column& texts, const Column* scores) {
  absl::flat_hash_map<std::string_view, std::size_t> place_of;
  Rows rows;
  for (std::uint32_t row = 0; row < texts.size(); ++row) {
    if (texts.IsNull(row)) continue;
    const auto [entry, is_new] = place_of.try_emplace(texts.Text(row), rows.size());
    if (is_new) rows.push_back(row);
    if (rows.size() > kMaxZoneMapTexts) return std::nullopt;
    std::uint32_t& best = rows[entry->second];
    if (scores && Compare(*scores, row, *scores, best) > 0) best = row;
  }
  return rows;
}

}  // namespace

Column ZoneMapOf(const Column& column) {
  const Type& type = column.type();
  if (type == Type::Text()) return column.Take(RowOfEachText(column, nullptr).value_or(Rows()));
  if (type.fields().empty()) return column.Take(Extremes(column));
  std::optional<Rows> elements;
  if (type == Type::Detections()) {
    elements =
        RowOfEachText(column.child(0).child(kLabelField), &column.child(0).child(kScoreField));
  } else if (type == Type::List(Type::Text())) {
    elements = RowOfEachText(column.child(0), nullptr);
  }
  if (!elements) return column.Take({});
  return Column({.type = type,
                 .size = 1,
                 .offsets = {0, static_cast<std::uint32_t>(elements->size())},
                 .children = {column.child(0).Take(*elements)}});
}

}  // namespace viva
