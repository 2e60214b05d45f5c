#include "exec/operators/grouper.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <type_traits>

#include "exec/operators/ordering.h"

namespace viva {
namespace {

constexpr std::uint32_t kNone = Grouper::kNone;

template <typename Numbering>
std::uint32_t NumberOf(Numbering& numbering, auto& numbers, const auto& value) {
  if constexpr (std::is_const_v<Numbering>) {
    const auto found = numbers.find(value);
    return found == numbers.end() ? kNone : found->second;
  } else {
    const auto [entry, is_new] = numbers.try_emplace(value, numbering.count);
    numbering.count += is_new;
    return entry->second;
  }
}

template <typename Numbering>
Rows NumberRows(Numbering& numbering, const Column& column, auto number_of) {
  Rows numbers(column.size());
  if (!column.has_nulls()) {
    std::ranges::transform(std::views::iota(std::size_t{0}, column.size()), numbers.begin(),
                           number_of);
    return numbers;
  }
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    if (!column.IsNull(row)) {
      numbers[row] = number_of(row);
      continue;
    }
    if constexpr (!std::is_const_v<Numbering>) {
      if (numbering.of_null == kNone) numbering.of_null = numbering.count++;
    }
    numbers[row] = numbering.of_null;
  }
  return numbers;
}

// Neighbouring rows often agree, and then need no hashing.
auto ByBits(auto& numbering, auto bits_of) {
  return [&numbering, bits_of, last = std::optional<std::uint64_t>(),
          number = kNone](std::size_t row) mutable {
    if (const auto bits = static_cast<std::uint64_t>(bits_of(row)); bits != last) {
      last = bits;
      number = NumberOf(numbering, numbering.by_bits, bits);
    }
    return number;
  };
}

Rows NumberTexts(auto& numbering, const Column& column) {
  const Dictionary& texts = *column.data().dictionary;
  const std::uint32_t* codes = column.data().codes.data();
  const auto number_of = [&](std::size_t row) {
    return NumberOf(numbering, numbering.by_bytes, texts[codes[row]]);
  };
  if (texts.size() > column.size()) return NumberRows(numbering, column, number_of);
  constexpr std::uint32_t kUnasked = kNone - 1;
  Rows of_code(texts.size(), kUnasked);
  return NumberRows(numbering, column,
                    [&number_of, codes, of_code = of_code.data()](std::size_t row) {
                      std::uint32_t& number = of_code[codes[row]];
                      if (number == kUnasked) [[unlikely]]
                        number = number_of(row);
                      return number;
                    });
}

Rows NumberColumn(auto& numbering, const Column& column) {
  const Column::Data& data = column.data();
  std::string key;
  switch (LayoutOf(column.type())) {
    case Layout::kText: return NumberTexts(numbering, column);
    case Layout::kBool:
      return NumberRows(numbering, column,
                        ByBits(numbering, [&](std::size_t row) { return data.bools[row]; }));
    case Layout::kInt:
    case Layout::kDouble:
      return NumberRows(numbering, column,
                        ByBits(numbering, [&](std::size_t row) { return OrderKey(data, row); }));
    default:
      return NumberRows(numbering, column, [&](std::size_t row) {
        key.clear();
        AppendKey(column, row, key);
        return NumberOf(numbering, numbering.by_bytes, key);
      });
  }
}

}  // namespace

Rows Grouper::Number(auto& numberings, std::span<const Column> keys, std::size_t size) {
  if (keys.empty()) return Rows(size, 0);
  Rows groups = NumberColumn(numberings[0], keys[0]);
  for (std::size_t i = 1; i < keys.size(); ++i) {
    const Rows numbers = NumberColumn(numberings[i], keys[i]);
    auto of_pair = ByBits(numberings[keys.size() + i - 1], [&](std::size_t row) {
      return std::uint64_t{groups[row]} << 32 | numbers[row];
    });
    for (std::size_t row = 0; row < size; ++row) groups[row] = of_pair(row);
  }
  return groups;
}

Rows Grouper::Assign(std::span<const Column> keys, std::size_t size, Rows& firsts) {
  numberings_.resize(keys.empty() ? 0 : 2 * keys.size() - 1);
  Rows groups = Number(numberings_, keys, size);
  const std::size_t count = keys.empty() ? size_ > 0 || size > 0 : numberings_.back().count;
  for (std::uint32_t row = 0; size_ < count; ++row) {
    if (groups[row] != size_) continue;
    firsts.push_back(row);
    ++size_;
  }
  return groups;
}

Rows Grouper::Find(std::span<const Column> keys, std::size_t size) const {
  return size_ == 0 ? Rows(size, kNone) : Number(numberings_, keys, size);
}

}  // namespace viva
